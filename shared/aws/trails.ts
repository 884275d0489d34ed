// Whether CloudTrail records the calls that EventBridge is to pass on, for `doctor`.
import {
  type AdvancedEventSelector,
  CloudTrailClient,
  DescribeTrailsCommand,
  type EventSelector,
  GetEventSelectorsCommand,
  GetTrailStatusCommand,
  type Trail,
} from '@aws-sdk/client-cloudtrail';
import { found, type Result, unknown } from '../model/result.js';
import { awsProblem, deadline } from './calls.js';
import { clientConfigFor } from './roles.js';

export interface TrailState {
  readonly arn: string;
  readonly homeRegion: string;
  readonly isLogging: boolean;
  /** It records the management events that change something. */
  readonly recordsWrites: boolean;
}

const hasWrites = ({ IncludeManagementEvents = true, ReadWriteType }: EventSelector): boolean =>
  IncludeManagementEvents && ReadWriteType !== 'ReadOnly';

function hasAdvancedWrites({ FieldSelectors = [] }: AdvancedEventSelector): boolean {
  const valuesOf = (name: string): string[] | undefined =>
    FieldSelectors.find(({ Field }) => Field === name)?.Equals;
  return (
    !!valuesOf('eventCategory')?.includes('Management') && valuesOf('readOnly')?.includes('false') !== false
  );
}

/** A trail of another region, or of the organization, answers only to its ARN and in its own region. */
async function stateOf({ TrailARN: arn = '', HomeRegion: region }: Trail): Promise<Result<TrailState>> {
  try {
    const client = new CloudTrailClient(clientConfigFor({ region }));
    const [{ IsLogging = false }, { EventSelectors = [], AdvancedEventSelectors = [] }] = await Promise.all([
      client.send(new GetTrailStatusCommand({ Name: arn }), deadline()),
      client.send(new GetEventSelectorsCommand({ TrailName: arn }), deadline()),
    ]);
    const isDefault = EventSelectors.length + AdvancedEventSelectors.length === 0;
    return found({
      arn,
      homeRegion: region ?? '',
      isLogging: IsLogging,
      recordsWrites:
        isDefault || EventSelectors.some(hasWrites) || AdvancedEventSelectors.some(hasAdvancedWrites),
    });
  } catch (error) {
    return unknown(awsProblem(arn, 'cloudtrail:GetTrailStatus or GetEventSelectors', error));
  }
}

/** One answer for each trail that covers the region, or a lone `unknown` if they cannot be listed. */
export async function readTrails(region: string | undefined): Promise<Result<TrailState>[]> {
  try {
    const client = new CloudTrailClient(clientConfigFor({ region }));
    const command = new DescribeTrailsCommand({ includeShadowTrails: true });
    const { trailList = [] } = await client.send(command, deadline());
    const here = await client.config.region();
    const covering = trailList.filter(
      ({ IsMultiRegionTrail, HomeRegion }) => IsMultiRegionTrail || HomeRegion === here,
    );
    return await Promise.all(covering.map(stateOf));
  } catch (error) {
    return [unknown(awsProblem('CloudTrail', 'cloudtrail:DescribeTrails', error))];
  }
}
