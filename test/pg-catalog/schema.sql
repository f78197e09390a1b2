CREATE SCHEMA billing;
CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy');
CREATE TYPE billing.state AS ENUM ('open', 'paid');
CREATE SEQUENCE billing.numbers AS integer START 100 INCREMENT 5 CYCLE;
CREATE TABLE people (
  id serial PRIMARY KEY,
  name varchar(40) NOT NULL DEFAULT 'nobody' CHECK (name <> ''),
  gone int,
  email text UNIQUE,
  "Feeling" mood DEFAULT 'ok',
  code char(3),
  tags text[] DEFAULT '{}',
  born date DEFAULT CURRENT_DATE,
  seen timestamptz(3) DEFAULT now(),
  token uuid DEFAULT gen_random_uuid(),
  active boolean DEFAULT true,
  extra jsonb DEFAULT '{"a": 1}',
  manager int REFERENCES people ON DELETE SET NULL,
  CONSTRAINT known_code CHECK (code IS NULL OR length(email) > 3 AND NOT active)
);
ALTER TABLE people DROP COLUMN gone;
CREATE INDEX people_lower ON people (lower(email), born DESC) WHERE active AND id > 10;
CREATE TABLE billing.invoices (
  id bigint GENERATED ALWAYS AS IDENTITY,
  number int DEFAULT nextval('billing.numbers'),
  person int NOT NULL,
  state billing.state NOT NULL DEFAULT 'open',
  kind varchar(10) CHECK (kind IN ('sale', 'refund')),
  net numeric(10, 2) DEFAULT 0 CHECK (net >= 0),
  rate float8 DEFAULT -1.5 CHECK (rate BETWEEN -2 AND 2.5),
  gross numeric GENERATED ALWAYS AS ((net + 1) * 1.2) STORED
);
ALTER TABLE billing.invoices ADD PRIMARY KEY (id, person);
ALTER TABLE billing.invoices ADD COLUMN note text CHECK (note LIKE 'n%');
ALTER TABLE billing.invoices ADD FOREIGN KEY (person) REFERENCES people ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED;
CREATE UNIQUE INDEX ON billing.invoices (number NULLS FIRST, (net + 1)) INCLUDE (kind);
CREATE TABLE events (day date, id int, CHECK (id > 0), PRIMARY KEY (day, id)) PARTITION BY RANGE (day);
CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE events_rest PARTITION OF events DEFAULT;
CREATE TABLE shards (id int) PARTITION BY LIST (id);
CREATE TABLE shards_low PARTITION OF shards FOR VALUES IN (1, -2, NULL);
CREATE VIEW names AS SELECT id, name FROM people;
COMMENT ON TABLE people IS 'Everyone';
COMMENT ON COLUMN people.email IS 'Where to write';
SELECT nextval('billing.numbers');
