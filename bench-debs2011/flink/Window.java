import java.io.IOException;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * For each trade, the count and total of its symbol's last ten seconds.
 *
 * <p>Flink's windows do not answer each event, and SQL's OVER holds events back for the watermark. So this is a
 * process function, with a ring buffer and one timer for each symbol.
 */
public final class Window extends Workload<Window.Trade, Window.Volume> {
    private static final long SPAN = 10_000;

    public static final class Trade {
        public long time;
        public String symbol;
        public long price;
    }

    public static final class Volume {
        public long time;
        public String symbol;
        public long count;
        public long total;
    }

    /** Each trade is its time and then its price. */
    public static final class Ring {
        public long[] words = new long[16];
        public int head;
        public int length;
        public long total;

        long at(int index) {
            return words[(head + index) & (words.length - 1)];
        }

        void push(long word) {
            if (length == words.length) {
                long[] larger = new long[length * 2];
                for (int index = 0; index < length; index++) {
                    larger[index] = at(index);
                }
                words = larger;
                head = 0;
            }
            words[(head + length++) & (words.length - 1)] = word;
        }
    }

    private static final class Slide extends KeyedProcessFunction<String, Trade, Volume> {
        private transient ValueState<Ring> state;
        private transient Volume volume;

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("trades", Ring.class));
            volume = new Volume();
        }

        @Override
        public void processElement(Trade trade, Context context, Collector<Volume> out) throws IOException {
            Ring ring = state.value();
            if (ring == null) {
                ring = new Ring();
                context.timerService().registerEventTimeTimer(trade.time + SPAN);
            }
            while (ring.length > 0 && trade.time - ring.at(0) >= SPAN) {
                ring.total -= ring.at(1);
                ring.head += 2;
                ring.length -= 2;
            }
            ring.push(trade.time);
            ring.push(trade.price);
            ring.total += trade.price;
            state.update(ring);
            volume.time = trade.time;
            volume.symbol = trade.symbol;
            volume.count = ring.length / 2;
            volume.total = ring.total;
            out.collect(volume);
        }

        @Override
        public void onTimer(long now, OnTimerContext context, Collector<Volume> out) throws IOException {
            Ring ring = state.value();
            long expiry = ring.at(ring.length - 2) + SPAN;
            if (expiry <= now) {
                state.clear();
            } else {
                context.timerService().registerEventTimeTimer(expiry);
            }
        }
    }

    @Override
    DataStream<Volume> rule(DataStream<Trade> trades) {
        return trades.keyBy(trade -> trade.symbol).process(new Slide());
    }

    @Override
    Class<Trade> inputClass() {
        return Trade.class;
    }

    @Override
    Trade blank() {
        return new Trade();
    }

    @Override
    void read(Trade trade, String field, JsonParser json) throws IOException {
        switch (field) {
            case "time" -> trade.time = Times.READER.get().read(json.getText());
            case "symbol" -> trade.symbol = json.getText();
            case "price" -> trade.price = json.getLongValue();
            default -> json.skipChildren();
        }
    }

    @Override
    long time(Trade trade) {
        return trade.time;
    }

    @Override
    void store(Trade trade, Stored stored) {
        stored.add(trade.time, trade.symbol, 0, trade.price, false);
    }

    @Override
    Trade load(Stored stored, int index) {
        Trade trade = new Trade();
        trade.time = stored.times[index];
        trade.symbol = stored.names[index];
        trade.price = stored.amounts[index];
        return trade;
    }

    @Override
    void write(Volume volume, JsonLine line) {
        line.time("time", volume.time).text("symbol", volume.symbol);
        line.number("count", volume.count).number("total", volume.total);
    }

    @Override
    long digest(Volume volume) {
        return mix(mix(mix(mix(0, volume.time), volume.symbol.hashCode()), volume.count), volume.total);
    }
}
