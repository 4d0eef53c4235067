import java.io.IOException;
import java.io.InputStream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.connector.file.src.reader.StreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;

/** Reads JSON Lines with one streaming parser, straight from the bytes into events. */
public final class EventReader<I> implements StreamFormat.Reader<I> {
    private final Workload<I, ?> workload;
    private final JsonParser json;

    EventReader(Workload<I, ?> workload, InputStream bytes) throws IOException {
        this.workload = workload;
        json = new JsonFactory().createParser(bytes);
    }

    @Override
    public I read() throws IOException {
        if (json.nextToken() == null) {
            return null;
        }
        I event = workload.blank();
        for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
            json.nextToken();
            workload.read(event, field, json);
        }
        return event;
    }

    @Override
    public void close() throws IOException {
        json.close();
    }

    static final class Format<I> extends SimpleStreamFormat<I> {
        private final Workload<I, ?> workload;

        Format(Workload<I, ?> workload) {
            this.workload = workload;
        }

        @Override
        public Reader<I> createReader(Configuration configuration, FSDataInputStream bytes) throws IOException {
            Contender.begin();
            return new EventReader<>(workload, bytes);
        }

        @Override
        public TypeInformation<I> getProducedType() {
            return TypeInformation.of(workload.inputClass());
        }
    }
}
