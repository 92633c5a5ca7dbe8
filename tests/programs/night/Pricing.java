import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.math.BigInteger;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** A service on the port $PORT. Each path runs one method; all but the first are its faults. */
public final class Pricing {
  private Pricing() {}

  static long quote() {
    long price = 1;
    for (int i = 0; i < 200_000; i++) {
      price = (price * 31 + i) % 1_000_003;
    }
    return price;
  }

  static long signOffer() {
    return BigInteger.valueOf(7).pow(200_000).toString().length();
  }

  static synchronized long refreshRates() {
    LockSupport.parkNanos(250_000_000);
    return 0;
  }

  public static void main(String[] arguments) throws IOException {
    int port = Integer.parseInt(System.getenv("PORT"));
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
    Map<String, LongSupplier> paths =
        Map.of(
            "/quote", Pricing::quote,
            "/signOffer", Pricing::signOffer,
            "/refreshRates", Pricing::refreshRates);
    server.createContext(
        "/",
        exchange -> {
          paths.get(exchange.getRequestURI().getPath()).getAsLong();
          exchange.sendResponseHeaders(200, -1);
          exchange.close();
        });
    server.setExecutor(Executors.newFixedThreadPool(8));
    server.start();
  }
}
