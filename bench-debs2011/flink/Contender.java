import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.Encoder;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * Runs a workload on Flink, once for each line of standard input, so that the JVM stays warm between runs.
 *
 * <p>The arguments are the workload and its JSON Lines file. A line is the parallelism and then a folder to write
 * to, or "-" for a run in memory. The answer is the nanoseconds from the first event to the last result, and a
 * checksum of the results that ignores their order, as Flink keeps none between keys.
 */
public final class Contender {
    private static final AtomicLong BEGAN = new AtomicLong();
    private static final AtomicLong ENDED = new AtomicLong();
    private static final AtomicLong CHECKSUM = new AtomicLong();
    private static Stored stored;

    private Contender() {}

    static void begin() {
        BEGAN.set(System.nanoTime());
    }

    private static final class Sum<O> extends RichMapFunction<O, O> {
        private final Workload<?, O> workload;
        private long sum;

        Sum(Workload<?, O> workload) {
            this.workload = workload;
        }

        @Override
        public O map(O result) {
            long digest = workload.digest(result);
            sum += digest ^ digest >>> 32;
            return result;
        }

        @Override
        public void close() {
            CHECKSUM.addAndGet(sum);
            ENDED.accumulateAndGet(System.nanoTime(), Math::max);
        }
    }

    private static final class Lines<O> implements Encoder<O> {
        private final Workload<?, O> workload;
        private transient JsonLine line;

        Lines(Workload<?, O> workload) {
            this.workload = workload;
        }

        @Override
        public void encode(O result, OutputStream out) throws IOException {
            line = line == null ? new JsonLine() : line;
            workload.write(result, line);
            out.write(line.take());
        }
    }

    private static <I> Source<I, ?, ?> inMemory(Workload<I, ?> workload, String file) throws IOException {
        if (stored == null) {
            try (Stream<String> lines = Files.lines(Paths.get(file));
                    EventReader<I> reader = new EventReader<>(workload, new FileInputStream(file))) {
                stored = new Stored((int) lines.count());
                for (I event = reader.read(); event != null; event = reader.read()) {
                    workload.store(event, stored);
                }
            }
        }
        return new DataGeneratorSource<>(
                index -> {
                    if (index == 0) {
                        begin();
                    }
                    return workload.load(stored, index.intValue());
                },
                stored.length,
                TypeInformation.of(workload.inputClass()));
    }

    private static <I, O> void run(Workload<I, O> workload, String file, int parallelism, String folder)
            throws Exception {
        Configuration configuration = new Configuration();
        configuration.setString("pipeline.object-reuse", "true");
        configuration.setString("pipeline.generic-types", "false");
        configuration.setString("state.backend.type", "hashmap");
        configuration.setString("rest.bind-address", "127.0.0.1");
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(parallelism, configuration);

        boolean isInMemory = folder.equals("-");
        Source<I, ?, ?> source = isInMemory
                ? inMemory(workload, file)
                : FileSource.forRecordStreamFormat(new EventReader.Format<>(workload), new Path(file)).build();
        WatermarkStrategy<I> inOrder =
                WatermarkStrategy.<I>forMonotonousTimestamps().withTimestampAssigner((event, none) -> workload.time(event));
        // Several readers would leave each key's events to be sorted again.
        DataStream<O> results = workload.rule(flink.fromSource(source, inOrder, "events").setParallelism(1));
        results = results.map(new Sum<>(workload), results.getType());
        results.sinkTo(isInMemory
                ? new DiscardingSink<>()
                : FileSink.forRowFormat(new Path(folder), new Lines<>(workload))
                        .withBucketAssigner(new BasePathBucketAssigner<>())
                        .build());
        CHECKSUM.set(0);
        flink.execute();
    }

    public static void main(String[] arguments) throws Exception {
        Workload<?, ?> workload = switch (arguments[0]) {
            case "window" -> new Window();
            case "logins" -> new Logins();
            case "join" -> new Join();
            default -> throw new IllegalArgumentException("there is no workload " + arguments[0]);
        };
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
        for (String order = orders.readLine(); order != null; order = orders.readLine()) {
            String[] words = order.split(" ", 2);
            run(workload, arguments[1], Integer.parseInt(words[0]), words[1]);
            System.out.println((ENDED.get() - BEGAN.get()) + " " + Long.toHexString(CHECKSUM.get()));
        }
    }
}
