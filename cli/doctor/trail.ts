// Some changes of a source reach EventBridge only through a trail.
import { granting, sourceReaches } from '../../infra/needs.js';
import type { Inspection } from '../../shared/aws/inspection.js';
import type { TrailState } from '../../shared/aws/trails.js';
import type { Config } from '../../shared/config/schema.js';
import { grantedGlobs } from '../../shared/generators/tenants/grants.js';
import { groupsOf } from '../../shared/model/groups.js';
import { placeSuffix, type Reach, whereIs } from '../../shared/model/place.js';
import { KIND_NAMES, type KindName, SOURCE_KINDS } from '../../shared/sources/kinds.js';
import { broken, type Check, checked, type Subject, unchecked, unseen } from './check.js';

/** Where this kind is read, with what is the same as home's left out. */
function placesOf(config: Config, name: KindName): Reach[] {
  const { home = { account: '', region: '' } } = config;
  const reaches = [...sourceReaches(config, name), ...granting(grantedGlobs(config), name)];
  const places = reaches.map((reach) => ({
    region: reach.region === home.region ? undefined : reach.region,
    roleArn: whereIs(reach, home).account === home.account ? undefined : reach.roleArn,
  }));
  return groupsOf(places, placeSuffix).map(([place]) => place);
}

function faultIn(trails: readonly TrailState[]): { what: string; fix: string } {
  const stopped = trails.find(({ recordsWrites }) => recordsWrites);
  if (stopped) {
    return {
      what: `The trail ${stopped.arn} is stopped`,
      fix: `Run \`aws cloudtrail start-logging --name ${stopped.arn} --region ${stopped.homeRegion}\`.`,
    };
  }
  return trails.length > 0
    ? {
        what: 'No trail records write management events',
        fix: `Add them to the event selectors of ${trails[0]?.arn}.`,
      }
    : {
        what: 'No trail covers the region',
        fix: 'Create a trail that records write management events, and start it.',
      };
}

async function checkTrail(aws: Inspection, place: Reach, loss: string): Promise<Check> {
  const subject: Subject = { link: 'trail', subject: `CloudTrail${placeSuffix(place)}`, view: 'caller' };
  if (place.roleArn) return unchecked(subject, 'It is in another account.');
  const reads = await aws.trails(place.region);
  const trails = reads.flatMap((read) => (read.kind === 'found' ? read.value : []));
  if (trails.some(({ isLogging, recordsWrites }) => isLogging && recordsWrites)) return checked(subject);
  const unread = reads.find((read) => read.kind === 'unknown');
  if (unread) return unseen(subject, unread.problem);
  const { what, fix } = faultIn(trails);
  return broken(subject, {
    code: 'TrailMissing',
    cause: `${what}, so ${loss}.`,
    fix,
  });
}

export const checkTrails = (aws: Inspection, config: Config): Promise<Check[]> =>
  Promise.all(
    KIND_NAMES.flatMap((name) => {
      const loss = SOURCE_KINDS[name].aws?.withoutTrail;
      return loss ? placesOf(config, name).map((place) => checkTrail(aws, place, loss)) : [];
    }),
  );
