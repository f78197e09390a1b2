import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import org.postgresql.PGResultSetMetaData;

/** Prints what pgjdbc makes of a server. Takes a URL, a user and a password. */
public class Jdbc {
  static Connection connection;

  public static void main(String[] args) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("Europe/Berlin"));
    connection = DriverManager.getConnection(args[0], args[1], args[2]);
    run("CREATE TABLE shops (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name varchar(20) NOT NULL UNIQUE)");
    run("CREATE TABLE stock (shop bigint REFERENCES shops ON DELETE CASCADE, item serial,"
        + " price numeric(8, 2) DEFAULT 0, PRIMARY KEY (item, shop))");
    run("CREATE VIEW cheap AS SELECT item FROM stock WHERE price < 1");
    run("COMMENT ON TABLE shops IS 'Where we sell'; COMMENT ON COLUMN stock.price IS 'In euros'");
    batches();
    fetchSize();
    binaryTransfer();
    preparingAgain();
    transactions();
    metadata();
    calls();
    connection.close();
  }

  static void batches() throws SQLException {
    PreparedStatement insert =
        connection.prepareStatement("INSERT INTO shops (name) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
    addAll(insert, "north", "south", "east");
    System.out.println("batch " + Arrays.toString(insert.executeBatch()));
    print("key", insert.getGeneratedKeys(), "id", "name");
    addAll(insert, "west", "north");
    try {
      insert.executeBatch();
    } catch (BatchUpdateException error) {
      System.out.println("failed batch " + error.getSQLState());
    }
    print("shops", query("SELECT count(*) FROM shops"), "count");
  }

  /** The result is endless, so only a server that sends it in parts can answer. */
  static void fetchSize() throws SQLException {
    connection.setAutoCommit(false);
    try (Statement statement = connection.createStatement()) {
      statement.setFetchSize(10);
      ResultSet rows = statement.executeQuery("SELECT generate_series(1, 1000000000000)");
      while (rows.next() && rows.getLong(1) < 25) run("INSERT INTO stock (shop) VALUES (1)");
    }
    connection.commit();
    connection.setAutoCommit(true);
    print("fetched", query("SELECT count(*) FROM stock"), "count");
  }

  /** The first run's results are text, and the seventh's binary where the driver can read that. */
  static void binaryTransfer() throws SQLException {
    Object[] values = {
      (short) -2, 70000, Long.MIN_VALUE, 1.5f, 0.1, new BigDecimal("-12345.00670"), true, "it's", new byte[] {0, -1},
      new UUID(1, -1), new int[] {1, -2}, new String[] {"a,b", null}, LocalDate.of(1999, 12, 31),
      LocalTime.of(23, 59, 58), LocalDateTime.of(1969, 7, 20, 20, 17, 40, 123456000),
      OffsetDateTime.parse("2024-07-01T00:00:00.5Z")
    };
    PreparedStatement echo = connection.prepareStatement(
        "SELECT " + "?, ".repeat(values.length) + "'{\"a\": 1}'::jsonb, interval '1 day 2 hours'");
    for (int run = 1; run <= 7; run++) {
      for (int i = 0; i < values.length; i++) echo.setObject(i + 1, values[i]);
      ResultSet rows = echo.executeQuery();
      rows.next();
      if (run != 1 && run != 7) continue;
      ResultSetMetaData columns = rows.getMetaData();
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        Object value = rows.getObject(i);
        if (value instanceof byte[]) value = Arrays.toString((byte[]) value);
        if (value instanceof Array) value = Arrays.toString((Object[]) ((Array) value).getArray());
        String format = ((PGResultSetMetaData) columns).getFormat(i) == 1 ? "binary " : "text ";
        System.out.println(format + columns.getColumnTypeName(i) + " " + value);
      }
    }
  }

  static void preparingAgain() throws SQLException {
    PreparedStatement all = connection.prepareStatement("SELECT * FROM shops WHERE id = 1");
    for (int run = 1; run <= 7; run++) all.executeQuery().close();
    run("ALTER TABLE shops ADD open boolean DEFAULT true");
    print("after DDL", all.executeQuery(), "name", "open");
  }

  static void transactions() throws SQLException {
    connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
    connection.setReadOnly(true);
    connection.setAutoCommit(false);
    Savepoint savepoint = connection.setSavepoint();
    try {
      run("DELETE FROM shops");
    } catch (SQLException error) {
      System.out.println("read only " + error.getSQLState());
    }
    connection.rollback(savepoint);
    System.out.println("isolation " + connection.getTransactionIsolation() + " in " + connection.getSchema());
    connection.setAutoCommit(true);
    System.out.println("valid " + connection.isValid(0));
  }

  static void metadata() throws SQLException {
    DatabaseMetaData about = connection.getMetaData();
    print("table", about.getTables(null, "public", "%", null), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
    print("column", about.getColumns(null, "public", "s____", "%"), "TABLE_NAME", "ORDINAL_POSITION", "COLUMN_NAME",
        "TYPE_NAME", "COLUMN_SIZE", "DECIMAL_DIGITS", "IS_NULLABLE", "COLUMN_DEF", "IS_AUTOINCREMENT", "REMARKS");
    print("primary key", about.getPrimaryKeys(null, "public", "stock"), "PK_NAME", "KEY_SEQ", "COLUMN_NAME");
    print("foreign key", about.getImportedKeys(null, "public", "stock"), "FK_NAME", "FKCOLUMN_NAME", "PKTABLE_NAME",
        "PKCOLUMN_NAME", "PK_NAME", "DELETE_RULE");
    print("index", about.getIndexInfo(null, "public", "shops", false, true), "INDEX_NAME", "COLUMN_NAME",
        "NON_UNIQUE", "ASC_OR_DESC");
    print("schema", about.getSchemas(null, "p%"), "TABLE_SCHEM");
    ResultSetMetaData result = query("SELECT id AS renamed FROM shops").getMetaData();
    System.out.println("result " + result.getTableName(1) + " " + ((PGResultSetMetaData) result).getBaseColumnName(1)
        + " " + result.isAutoIncrement(1) + " " + result.isNullable(1));
  }

  static void addAll(PreparedStatement statement, String... values) throws SQLException {
    for (String value : values) {
      statement.setString(1, value);
      statement.addBatch();
    }
  }

  /** The driver sends each OUT argument as a parameter of the type void. */
  static void calls() throws SQLException {
    run("CREATE FUNCTION twice(n int) RETURNS int RETURN n * 2");
    run("CREATE PROCEDURE half(n int, OUT result int) LANGUAGE plpgsql AS 'BEGIN result := n / 2; END'");
    CallableStatement function = connection.prepareCall("{? = call twice(?)}");
    function.registerOutParameter(1, Types.INTEGER);
    function.setInt(2, 21);
    function.execute();
    CallableStatement procedure = connection.prepareCall("CALL half(?, ?)");
    procedure.setInt(1, 42);
    procedure.registerOutParameter(2, Types.INTEGER);
    procedure.execute();
    System.out.println("calls " + function.getInt(1) + " " + procedure.getInt(2));
  }

  static void run(String sql) throws SQLException {
    connection.createStatement().execute(sql);
  }

  static ResultSet query(String sql) throws SQLException {
    return connection.createStatement().executeQuery(sql);
  }

  static void print(String label, ResultSet rows, String... columns) throws SQLException {
    while (rows.next()) {
      StringJoiner line = new StringJoiner("|", label + " ", "");
      for (String column : columns) line.add(rows.getString(column));
      System.out.println(line);
    }
  }
}
