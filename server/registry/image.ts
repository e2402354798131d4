// Reads what an image says of itself, through a platform that runs images.
import { imageOf } from '../../deploy/container.ts';
import type { Deployer } from '../../deploy/deployer.ts';

/** These are known to be Spring's. Importing their list should not pull gigabytes. */
const SPRING_IMAGES = /^(docker\.io\/)?springcloud(stream|task)\//;

/** Empty while the image cannot be had, since it may be pushed between its registration and its first use. */
export async function labelsOfImage(
  uri: string,
  platforms: ReadonlyMap<string, Deployer>,
): Promise<Record<string, string>> {
  const image = imageOf(uri);
  if (SPRING_IMAGES.test(image)) return {};
  for (const platform of platforms.values()) {
    const labels = await platform.imageLabels?.(image);
    if (labels) return labels;
  }
  return {};
}
