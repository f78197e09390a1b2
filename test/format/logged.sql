-- Every kind of change, left in the fixture's log for recovery to replay.
DELETE FROM customers WHERE id = 30;
UPDATE customers SET tier = 'gold' WHERE id = 1;
UPDATE orders SET note = repeat('a value in parts ', 600) WHERE id = 2;
TRUNCATE emptied;
CREATE TABLE app.late (id bigint PRIMARY KEY DEFAULT nextval('app.tickets'));
INSERT INTO app.late DEFAULT VALUES;
