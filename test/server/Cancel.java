import java.sql.*;

/** Cancels two statements through pgjdbc, then shows that the session still works. */
public class Cancel {
  public static void main(String[] args) throws Exception {
    try (Connection connection = DriverManager.getConnection(args[0], "admin", args[1])) {
      Statement cancelled = connection.createStatement();
      Thread canceller = new Thread(() -> {
        try {
          // A cancel that comes before the statement has started does nothing, so keep trying.
          while (true) {
            Thread.sleep(100);
            cancelled.cancel();
          }
        } catch (InterruptedException | SQLException stopped) {
          return;
        }
      });
      canceller.start();
      report("cancel", cancelled, "SELECT count(*) FROM generate_series(1, 100000000000)");
      canceller.interrupt();
      canceller.join();

      Statement timed = connection.createStatement();
      timed.setQueryTimeout(1);
      report("timeout", timed, "SELECT pg_sleep(1000)");

      // From its sixth run, pgjdbc asks for a statement's results in binary.
      PreparedStatement doubled = connection.prepareStatement("SELECT ? * 2");
      long sum = 0;
      for (long i = 1; i <= 8; i++) {
        doubled.setLong(1, i);
        ResultSet rows = doubled.executeQuery();
        rows.next();
        sum += rows.getLong(1);
      }
      System.out.println("sum " + sum);
    }
  }

  static void report(String name, Statement statement, String sql) {
    try {
      statement.execute(sql);
    } catch (SQLException error) {
      System.out.println(name + " " + error.getSQLState());
    }
  }
}
