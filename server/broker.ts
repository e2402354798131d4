import { join } from 'node:path';
import type { BrokerSettings } from '../binders/binder.ts';
import { brokerKind } from '../binders/open.ts';
import { readPem } from './pem.ts';
import { invalidSetting, type Settings } from './settings.ts';

export function brokerSettings(settings: Settings): BrokerSettings {
  const given = settings.broker ?? 'embedded';
  const url = /^embedded:?$/i.test(given) ? `embedded:${join(settings.dataDir, 'broker')}` : given;
  if (brokerKind(url) === 'memory') {
    throw invalidSetting(
      'broker',
      'Stages are separate processes, and share no memory.',
      'Leave it out to use the embedded broker.',
    );
  }
  const tls = {
    ca: readPem(settings, 'brokerTlsCa'),
    cert: readPem(settings, 'brokerTlsCert'),
    key: readPem(settings, 'brokerTlsKey'),
  };
  return {
    url,
    provision: !settings.noProvision,
    maxDiskBytes: settings.brokerMaxDisk,
    replication: settings.replication,
    saslMechanism: settings.brokerSaslMechanism,
    tls: tls.ca || tls.cert ? tls : undefined,
  };
}
