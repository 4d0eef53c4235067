import java.io.IOException;
import java.time.Duration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.util.Collector;

/** Each payment with its order, when they are less than five seconds apart, as an interval join. */
public final class Join extends Workload<Join.Event, Join.Paid> {
    private static final Duration SPAN = Duration.ofSeconds(5);

    public static final class Event {
        public boolean isOrder;
        public long time;
        public long id;
        public long amount;
    }

    public static final class Paid {
        public long time;
        public long id;
        public long ordered;
        public long paid;
    }

    private static final class Pair extends ProcessJoinFunction<Event, Event, Paid> {
        @Override
        public void processElement(Event order, Event payment, Context context, Collector<Paid> out) {
            Paid paid = new Paid();
            paid.time = context.getTimestamp();
            paid.id = order.id;
            paid.ordered = order.amount;
            paid.paid = payment.amount;
            out.collect(paid);
        }
    }

    @Override
    DataStream<Paid> rule(DataStream<Event> events) {
        // The filters are chained to the source, which keeps each side in order.
        DataStream<Event> orders = events.filter(event -> event.isOrder).setParallelism(1);
        DataStream<Event> payments = events.filter(event -> !event.isOrder).setParallelism(1);
        return orders.keyBy(order -> order.id)
                .intervalJoin(payments.keyBy(payment -> payment.id))
                .between(SPAN.negated(), SPAN)
                .lowerBoundExclusive()
                .upperBoundExclusive()
                .process(new Pair());
    }

    @Override
    Class<Event> inputClass() {
        return Event.class;
    }

    @Override
    Event blank() {
        return new Event();
    }

    @Override
    void read(Event event, String field, JsonParser json) throws IOException {
        switch (field) {
            case "stream" -> event.isOrder = json.getText().equals("orders");
            case "time" -> event.time = Times.READER.get().read(json.getText());
            case "id" -> event.id = json.getLongValue();
            case "amount" -> event.amount = json.getLongValue();
            default -> json.skipChildren();
        }
    }

    @Override
    long time(Event event) {
        return event.time;
    }

    @Override
    void store(Event event, Stored stored) {
        stored.add(event.time, null, event.id, event.amount, event.isOrder);
    }

    @Override
    Event load(Stored stored, int index) {
        Event event = new Event();
        event.isOrder = stored.flags[index];
        event.time = stored.times[index];
        event.id = stored.numbers[index];
        event.amount = stored.amounts[index];
        return event;
    }

    @Override
    void write(Paid paid, JsonLine line) {
        line.time("time", paid.time).number("id", paid.id).number("ordered", paid.ordered).number("paid", paid.paid);
    }

    @Override
    long digest(Paid paid) {
        return mix(mix(mix(mix(0, paid.time), paid.id), paid.ordered), paid.paid);
    }
}
