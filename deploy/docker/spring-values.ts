// `docker inspect` shows a container's variables. So a Spring Boot app gets the values of its properties in a file,
// and SPRING_APPLICATION_JSON only refers to them, which keeps its precedence over the image's own settings.
import { type ContainerPlan, LAUNCH_DIR } from '../container.ts';

/** Spring Boot's buildpack sets it. An image without it may read the variable itself. */
export const BOOT_LABEL = 'org.springframework.boot.version';
const FILE = 'values.properties';
const LOCATION = 'spring.config.additional-location';
/** Spring needs these before it reads any file. */
const READ_EARLY = /^spring\.(config|profiles|main\.cloud-platform|cloud\.(bootstrap|inetutils))\b/;

const escaped = (text: string) =>
  text.replace(/\W/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);

export function withValuesInFile(
  { environment, files }: Pick<ContainerPlan, 'environment' | 'files'>,
  directory = LAUNCH_DIR,
): Pick<ContainerPlan, 'environment' | 'files'> {
  const properties = JSON.parse(environment.SPRING_APPLICATION_JSON ?? '{}') as Record<string, unknown>;
  let text = '';
  Object.entries(properties).forEach(([name, value], at) => {
    if (typeof value !== 'string' || READ_EARLY.test(name)) return;
    text += `millrace.value${at}=${escaped(value)}\n`;
    properties[name] = `\${millrace.value${at}}`;
  });
  const own =
    (properties[LOCATION] as string | undefined) ??
    environment.SPRING_CONFIG_ADDITIONAL_LOCATION ??
    environment.SPRING_CONFIG_ADDITIONALLOCATION;
  properties[LOCATION] = `${own ? `${own},` : ''}file:${directory}/${FILE}`;
  return {
    environment: { ...environment, SPRING_APPLICATION_JSON: JSON.stringify(properties) },
    files: { ...files, [FILE]: text },
  };
}
