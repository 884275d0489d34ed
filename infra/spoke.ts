import { CfnOutput, Stack } from 'aws-cdk-lib';
import { Rule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { AccountPrincipal, type IPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { FORMATS } from '../shared/config/formats.js';
import { globsFor } from '../shared/generators/tenants/grants.js';
import { KIND_NAMES, SOURCE_KINDS } from '../shared/sources/kinds.js';
import { spokePullRoleName, tokenId } from '../shared/sources/ecr/names.js';
import { SPOKE_SOURCE } from '../shared/hints/patterns.js';
import { ENV, roleName, spokeBusName } from '../shared/model/installation.js';
import { isSamePlace, type Reach } from '../shared/model/place.js';
import { contextList, linkClusters } from './eks-links.js';
import { roleArnIn } from './grants.js';
import { Handler } from './handler.js';
import { granting, rulesFor } from './needs.js';
import { grantSourcesAndClusters } from './policies.js';
import { createPullRole } from './pull-role.js';
import { refusal } from './refusal.js';
import { assertSpokeProps, type SecretcastSpokeProps, sourcesIn } from './spoke-props.js';

/** Other roles of home's account that may assume a spoke's, for `plan` and `sync`. */
const TRUST_CONTEXT_KEY = 'secretcast:spokeTrust';

/** Opens one other account or region to an installation. It and home may be deployed in either order. */
export class SecretcastSpoke extends Construct {
  /** What the installation gives as `roleArn`: `secretcast-INSTALLATION-REGION`, in this account. */
  readonly roleArn: string;
  readonly #props: SecretcastSpokeProps;
  readonly #roleName: string;
  #forwarder: Handler | undefined;

  constructor(scope: Construct, id: string, props: SecretcastSpokeProps) {
    super(scope, id);
    assertSpokeProps(props);
    const { installation, home, tenants = [], clusters = [] } = props;
    const stack = Stack.of(this);
    if (isSamePlace(stack, home)) {
      throw refusal('home', "It is this stack's own account and region.", 'Home needs no spoke: remove it.');
    }
    this.#props = props;
    this.#roleName = roleName('spoke', installation, stack.region);
    this.roleArn = roleArnIn(stack, stack.account, this.#roleName);

    const services = KIND_NAMES.filter((name) => SOURCE_KINDS[name].aws);
    const sources = services.flatMap((name) => sourcesIn(props, name));
    const role = [...sources, ...tenants, ...clusters].some((each) => this.#isOwn(each))
      ? this.#createRole()
      : undefined;
    this.#createPullRoles();
    const links = clusters.map((cluster, index) => ({
      name: String(index),
      eksName: cluster.name,
      principalArn: (this.#isOwn(cluster) ? role?.roleArn : cluster.roleArn) ?? this.roleArn,
      audit: cluster.audit ?? true,
      configMaps: cluster.configMaps,
    }));
    linkClusters(this, installation, links, () => this.#forward());
    const used = services.filter(
      (name) => sourcesIn(props, name).length + granting(tenants, name).length > 0,
    );
    if (used.length === 0) return;
    const targets = [new LambdaFunction(this.#forward().function)];
    for (const [name, eventPattern] of rulesFor(used)) {
      new Rule(this.#forward(), name, { eventPattern, targets });
    }
  }

  #isOwn({ roleArn = this.roleArn }: Reach): boolean {
    if (roleArn.endsWith(`:role/${this.#roleName}`)) return true;
    const [, region = ''] = roleArn.split(`:role/${roleName('spoke', this.#props.installation, '')}`);
    if (!FORMATS.region.pattern.test(region)) return false;
    throw refusal(
      roleArn,
      `It is the role of the spoke in ${region}, which may read nothing in ${Stack.of(this).region}.`,
      `Use the role ${this.#roleName}, or correct \`region\`.`,
    );
  }

  /** A principal must exist when a policy is stored; a role in a condition need not. */
  #roleAtHome(kind: 'worker' | 'renewer', others: readonly string[] = []): IPrincipal {
    const { installation, home } = this.#props;
    const arn = roleArnIn(Stack.of(this), home.account, roleName(kind, installation, home.region));
    return new AccountPrincipal(home.account).withConditions({
      ArnEquals: { 'aws:PrincipalArn': [arn, ...others] },
    });
  }

  /** These trust only the renewal function, so that the worker cannot mint. */
  #createPullRoles(): void {
    const { installation, ecr = [] } = this.#props;
    const specs = ecr.filter((each) => this.#isOwn(each)).map(({ repositories }) => ({ repositories }));
    for (const [id, spec] of new Map(specs.map((each) => [tokenId(each), each]))) {
      createPullRole(new Construct(this, `Token${id}`), spec, {
        roleName: spokePullRoleName(installation, spec, Stack.of(this).region),
        assumedBy: this.#roleAtHome('renewer'),
      });
    }
  }

  #createRole(): Role {
    const { secrets = [], parameters = [], tenants = [], clusters = [] } = this.#props;
    const role = new Role(this, 'Role', {
      roleName: this.#roleName,
      assumedBy: this.#roleAtHome('worker', contextList(this, TRUST_CONTEXT_KEY)),
    });
    const needs = {
      secrets: secrets.filter((each) => this.#isOwn(each)),
      clusters: clusters.filter((each) => this.#isOwn(each)),
      parameters: parameters.filter((each) => this.#isOwn(each)),
      tenants: tenants.filter((each) => this.#isOwn(each)).map((grant) => globsFor(grant, ['*'])),
      roleArns: [],
    };
    grantSourcesAndClusters(role, needs, new Map());
    new CfnOutput(this, 'SpokeRole', { value: role.roleArn, description: 'For `roleArn`, and key policies' });
    return role;
  }

  /**
   * A rule could target home's bus itself, but only once that bus exists, and an audit log must be trimmed
   * before it is sent on. No failure destination: it would store the log, which can quote a Secret.
   */
  #forward(): Handler {
    if (this.#forwarder) return this.#forwarder;
    const { installation, home } = this.#props;
    const stack = Stack.of(this);
    const bus = stack.formatArn({
      service: 'events',
      ...home,
      resource: 'event-bus',
      resourceName: spokeBusName(installation),
    });
    this.#forwarder = new Handler(this, 'Forward', {
      installation,
      roleName: roleName('forwarder', installation, stack.region),
      environment: { [ENV.spokeBusArn]: bus },
    });
    this.#forwarder.allowEvents(SPOKE_SOURCE, bus);
    return this.#forwarder;
  }
}
