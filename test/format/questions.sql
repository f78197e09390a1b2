CHECK DATABASE
SELECT * FROM every_type ORDER BY id
SELECT id FROM every_type WHERE t = 'Żółć 🌍' AND v = 'short'
SELECT * FROM customers WHERE id IN (1, 2, 30) ORDER BY id
SELECT count(*), md5(string_agg(note, '' ORDER BY id)) FROM orders
SELECT * FROM app.busiest ORDER BY count DESC, email LIMIT 2
SELECT * FROM keyless
SELECT * FROM emptied
SELECT * FROM app.late
SELECT (SELECT sum(n) FROM old_north), (SELECT sum(n) FROM old_rest), (SELECT sum(n) FROM new_0), sum(n) FROM events
SELECT n FROM events WHERE n IN (20, 22, 23, 25, 26, 28) AND region = 'south' ORDER BY n
SELECT enum_range(NULL::app.mood), obj_description('customers'::regclass)
SELECT nextval('app.tickets'), nextval('app.unused')
INSERT INTO customers (email) VALUES ('new@example.org') RETURNING *
INSERT INTO orders (line, customer) VALUES (1, 1) RETURNING id
INSERT INTO keyless VALUES ('thrice', 2) RETURNING word
INSERT INTO customers (email) VALUES ('1@Example.org')
INSERT INTO customers (email, age) VALUES ('20@example.ORG', 40)
INSERT INTO customers (email, age) VALUES ('young@example.org', -1)
INSERT INTO customers (age) VALUES (1)
INSERT INTO orders (line, customer) VALUES (1, 30)
DELETE FROM customers WHERE id = 2
DELETE FROM customers WHERE id = 3 RETURNING id
SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM keyless)
DROP TABLE orders
SELECT name, owner, cpu_weight, disk_quota, max_connections FROM sys.databases WHERE name = 'shop'
SELECT current_user
CREATE DATABASE forbidden
CHECK DATABASE
