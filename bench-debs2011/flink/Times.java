import java.time.Instant;

/** RFC 3339 in UTC, to the millisecond. java.time is slow, so it is asked only once for each second. */
public final class Times {
    private static final int SECOND_CHARS = "2024-01-01T00:00:00".length();
    static final ThreadLocal<Times> READER = ThreadLocal.withInitial(Times::new);

    private String text = Instant.EPOCH.toString();
    private long second;

    long read(String time) {
        if (!time.regionMatches(0, text, 0, SECOND_CHARS)) {
            text = time;
            second = Instant.parse(time).getEpochSecond();
        }
        boolean isWhole = time.length() == SECOND_CHARS + 1;
        return second * 1000 + (isWhole ? 0 : Integer.parseInt(time, SECOND_CHARS + 1, SECOND_CHARS + 4, 10));
    }

    void write(long time, StringBuilder out) {
        if (time / 1000 != second) {
            second = time / 1000;
            text = Instant.ofEpochSecond(second).toString();
        }
        out.append(text, 0, SECOND_CHARS);
        long millis = time % 1000;
        if (millis != 0) {
            out.append(millis < 10 ? ".00" : millis < 100 ? ".0" : ".").append(millis);
        }
        out.append('Z');
    }
}
