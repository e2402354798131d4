// `millrace/kit/remote-files`: sources and sinks for files on another machine, like `s3` and `sftp`.
export { remoteSink, type RemoteSinkSettings } from './sink.ts';
export { type RemoteDirectory, remoteFilter, remoteSource, remoteSourceOptions } from './source.ts';
