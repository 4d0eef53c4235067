import java.nio.charset.StandardCharsets;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.io.JsonStringEncoder;

/** Builds lines of JSON, one at a time. */
public final class JsonLine {
    private final StringBuilder out = new StringBuilder();
    private final Times times = new Times();

    private StringBuilder name(String name) {
        return out.append(out.length() == 0 ? "{\"" : ",\"").append(name).append("\":");
    }

    JsonLine time(String name, long time) {
        times.write(time, name(name).append('"'));
        out.append('"');
        return this;
    }

    JsonLine text(String name, String text) {
        JsonStringEncoder.getInstance().quoteAsString(text, name(name).append('"'));
        out.append('"');
        return this;
    }

    JsonLine number(String name, long number) {
        name(name).append(number);
        return this;
    }

    byte[] take() {
        byte[] bytes = out.append("}\n").toString().getBytes(StandardCharsets.UTF_8);
        out.setLength(0);
        return bytes;
    }
}
