import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** Three failed logins in a row and then a success, all within a minute, in FlinkCEP. */
public final class Logins extends Workload<Logins.Login, Logins.Alert> {
    public static final class Login {
        public long time;
        public String user;
        public boolean ok;
    }

    public static final class Alert {
        public long time;
        public String user;
        public long since;
    }

    private static final class Raise extends PatternProcessFunction<Login, Alert> {
        @Override
        public void processMatch(Map<String, List<Login>> match, Context context, Collector<Alert> out) {
            Login success = match.get("success").get(0);
            Alert alert = new Alert();
            alert.time = success.time;
            alert.user = success.user;
            alert.since = match.get("failures").get(0).time;
            out.collect(alert);
        }
    }

    @Override
    DataStream<Alert> rule(DataStream<Login> logins) {
        Pattern<Login, Login> breakIn = Pattern.<Login>begin("failures")
                .where(SimpleCondition.of(login -> !login.ok))
                .times(3)
                .consecutive()
                .next("success")
                .where(SimpleCondition.of(login -> login.ok))
                .within(Duration.ofMinutes(1));
        return CEP.pattern(logins.keyBy(login -> login.user), breakIn).inEventTime().process(new Raise());
    }

    @Override
    Class<Login> inputClass() {
        return Login.class;
    }

    @Override
    Login blank() {
        return new Login();
    }

    @Override
    void read(Login login, String field, JsonParser json) throws IOException {
        switch (field) {
            case "time" -> login.time = Times.READER.get().read(json.getText());
            case "user" -> login.user = json.getText();
            case "ok" -> login.ok = json.getBooleanValue();
            default -> json.skipChildren();
        }
    }

    @Override
    long time(Login login) {
        return login.time;
    }

    @Override
    void store(Login login, Stored stored) {
        stored.add(login.time, login.user, 0, 0, login.ok);
    }

    @Override
    Login load(Stored stored, int index) {
        Login login = new Login();
        login.time = stored.times[index];
        login.user = stored.names[index];
        login.ok = stored.flags[index];
        return login;
    }

    @Override
    void write(Alert alert, JsonLine line) {
        line.time("time", alert.time).text("user", alert.user).time("since", alert.since);
    }

    @Override
    long digest(Alert alert) {
        return mix(mix(mix(0, alert.time), alert.user.hashCode()), alert.since);
    }
}
