package probe;

import org.springframework.boot.context.properties.ConfigurationProperties;

/**
 * @param stamp Written to the header "stamp" of every message.
 * @param failOn A payload that contains this text fails.
 */
@ConfigurationProperties("probe")
public record ProbeProperties(String stamp, String failOn) {}
