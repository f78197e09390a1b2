import threading

from pgcli.completion_refresher import CompletionRefresher
from pgcli.pgexecute import PGExecute
from pgspecial.main import PGSpecial
from prompt_toolkit.document import Document
from steps import URL, show, step

special = PGSpecial()
executor = PGExecute(dsn=URL)


def run(text):
    for title, rows, headers, status, *_ in executor.run(text, special):
        show(text, title, headers, rows and list(rows), status)


executor.conn.execute(
    """CREATE SCHEMA sales; CREATE SEQUENCE unused; CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN code AS text NOT NULL CHECK (VALUE <> '');
    CREATE TABLE people (id serial PRIMARY KEY, name text NOT NULL UNIQUE CHECK (name <> ''), mood mood DEFAULT 'sad');
    COMMENT ON COLUMN people.name IS 'Full'; CREATE INDEX lowered ON people (lower(name)) WHERE id > 0;
    CREATE TABLE sales.orders (id int GENERATED ALWAYS AS IDENTITY, person int REFERENCES people, at date) PARTITION BY RANGE (at);
    CREATE TABLE sales.rest PARTITION OF sales.orders DEFAULT;
    CREATE VIEW names AS SELECT name FROM people; CREATE MATERIALIZED VIEW counts AS SELECT count(*) FROM people;
    CREATE FUNCTION older(years int DEFAULT 3) RETURNS TABLE (who text) LANGUAGE sql AS 'SELECT name FROM people';
    CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER kept BEFORE INSERT ON people FOR EACH ROW EXECUTE FUNCTION keep(); GRANT SELECT ON names TO PUBLIC"""
)


@step
def completion():
    done, completers = threading.Event(), []
    CompletionRefresher().refresh(executor, special, lambda completer: (completers.append(completer), done.set()))
    assert done.wait(60), "the refresh failed"
    for text in ["SELECT * FROM public.peo", "SELECT * FROM sales.", "SELECT * FROM people p WHERE p.", "SELECT * FROM older() o WHERE o.",
                 "SELECT * FROM people p JOIN sales.orders o ON ", "SELECT NULL::public.", "SELECT jsonb_build_o"]:
        show(text, sorted({each.text for each in completers[0].get_completions(Document(text), None)})[:12])


@step
def statements():
    run("BEGIN; INSERT INTO people (name) VALUES ('Ann'); SELECT *, ARRAY[1.5], interval '1 day' FROM people; COMMIT")
    show(executor.view_definition("names"), executor.function_definition("older"), executor.search_path())


@step
def backslash_commands():
    for name in ["people", "names", "counts", "lowered", "unused", "pair", "sales.orders", "sales.rest"]:
        run(rf"\d {name}")
        run(rf"\d+ {name}")
    for command in ["d", "dt", "dt sales.*", "dv", "dm", "di", "ds", "df", "df+ older", "dT", "dT+ mood", "dD+", "dn+", "dp", "ddp", "dx", "dE", "sf+ keep", "l pgcli"]:
        run(f"\\{command}")
    for command in ["dt+", "di+", "l+", "du+", "db", "dx+", "dF"]:
        assert list(executor.run(f"\\{command}", special)), command
