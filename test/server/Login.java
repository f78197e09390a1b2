// Logs in with each pair of a user and a password in base64, and prints who got in.
import java.nio.charset.StandardCharsets;
import java.sql.DriverManager;
import java.util.Base64;

public class Login {
  public static void main(String[] args) throws Exception {
    for (int at = 1; at < args.length; at += 2) {
      String password = new String(Base64.getDecoder().decode(args[at + 1]), StandardCharsets.UTF_8);
      try (var connection = DriverManager.getConnection(args[0], args[at], password)) {
        System.out.println(args[at]);
      } catch (Exception error) {
        System.out.println(args[at] + " " + error);
      }
    }
  }
}
