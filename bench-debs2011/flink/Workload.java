import java.io.IOException;
import java.io.Serializable;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;

/** One of Tappet's workloads as a Flink job. I and O are POJOs, which Flink serialises without Kryo. */
public abstract class Workload<I, O> implements Serializable {
    abstract Class<I> inputClass();

    abstract I blank();

    /** Sets one field of an event from the parser's current value. */
    abstract void read(I event, String field, JsonParser json) throws IOException;

    /** In milliseconds. */
    abstract long time(I event);

    /** Adds an event to the stored input. */
    abstract void store(I event, Stored stored);

    /** Makes an event of the stored input. */
    abstract I load(Stored stored, int index);

    /** The events come in order, with timestamps and watermarks. */
    abstract DataStream<O> rule(DataStream<I> events);

    /** Writes the line that Tappet writes. */
    abstract void write(O result, JsonLine line);

    /** A hash of all the result's fields. */
    abstract long digest(O result);

    static long mix(long digest, long word) {
        return (Long.rotateLeft(digest, 29) ^ word) * 0x9e3779b97f4a7c15L;
    }
}
