import datetime as dt
import ipaddress
import uuid
from decimal import Decimal

import psycopg
from psycopg.types import TypeInfo, composite, enum, hstore, multirange
from psycopg.types.json import Json, Jsonb
from psycopg.types.range import Range, RangeInfo, register_range
from steps import URL, refusal, show, step

db = psycopg.connect(URL, autocommit=True)
db.execute("CREATE TABLE t (id int PRIMARY KEY, name text, price numeric, tags text[])")
NOON = dt.datetime(2024, 3, 31, 12, 0, 0, 5)
VALUES = [None, True, 1, 70000, 2**40, 2**70, 1.5, float("inf"), Decimal("-1.230"), Decimal("NaN"), "é'", b"\0\xff"]
VALUES += [NOON, NOON.replace(tzinfo=dt.UTC), NOON.date(), NOON.time(), dt.time(1, tzinfo=dt.UTC), dt.timedelta(-3, 4, 5)]
VALUES += [uuid.UUID(int=7), ipaddress.ip_address("::1"), ipaddress.ip_network("10.0.0.0/8"), Json([1]), Jsonb({"a": None})]
VALUES += [[1, None], [["a"], ["b"]], [NOON], Range(Decimal(1), None), multirange.Multirange([Range(NOON, None)])]


@step
def values():
    for placeholder, binary in [("%t", False), ("%b", True), ("%s", True)]:
        for value in VALUES:
            cursor = db.execute(f"SELECT {placeholder}", [value], binary=binary)
            show(cursor.fetchone(), cursor.description[0].type_display)
    show(db.execute("SELECT ROW(1, 'a'::text, NULL::date), 1 = ANY(%s), %s::int4range", [[], Range(empty=True)], binary=True).fetchone())


@step
def pipeline():
    with db.pipeline(), db.transaction():
        cursor = db.cursor()
        cursor.executemany("INSERT INTO t (id, name) VALUES (%s, %s) RETURNING id", [(n, f"n{n}") for n in range(20)], returning=True)
        show([result.fetchone() for result in cursor.results()])

    @db.pipeline()
    def failing():
        for sql in ["INSERT INTO t VALUES (50)", "INSERT INTO t VALUES (1)", "DELETE FROM t"]:
            db.execute(sql)

    show(refusal(failing))
    show(db.execute("SELECT count(*) FROM t").fetchone())


@step
def prepared():
    show([db.execute("SELECT * FROM t WHERE id = %s", [n]).fetchone() for n in range(8)])
    with db.transaction(force_rollback=True):
        db.execute("ALTER TABLE t ADD more int")
        show(refusal(lambda: db.execute("SELECT * FROM t WHERE id = %s", [1])))
    show(db.execute("SELECT count(*) FROM pg_prepared_statements").fetchone())


@step
def copy():
    for first, form in [(100, "text"), (200, "binary")]:
        with db.cursor().copy(f"COPY t FROM STDIN (FORMAT {form})") as rows:
            rows.set_types(["int4", "text", "numeric", "text[]"])
            rows.write_row((first, "a\tb\n", Decimal("1.50"), ["x y", None]))
        with db.cursor().copy(f"COPY (SELECT * FROM t WHERE id >= %s ORDER BY id) TO STDOUT (FORMAT {form})", [100]) as rows:
            rows.set_types(["int4", "text", "numeric", "text[]"])
            show(list(rows.rows()))
    try:
        with db.cursor().copy("COPY t (id) FROM STDIN") as rows:
            rows.write_row([300])
            raise KeyError
    except KeyError:
        show(db.execute("SELECT max(id) FROM t").fetchone())


@step
def cursors():
    with db.transaction(), db.cursor("moving", scrollable=True, binary=True) as cursor:
        cursor.execute("SELECT id, price FROM t WHERE id > %s ORDER BY id", [3])
        show(cursor.fetchmany(2), cursor.scroll(-2), cursor.fetchone(), cursor.scroll(15, "absolute"), list(cursor))
    with db.cursor("held", withhold=True) as cursor:
        show(cursor.execute("SELECT id FROM t ORDER BY id DESC").fetchmany(2))
    show(list(db.cursor().stream("SELECT id FROM t WHERE id < 5 ORDER BY id", size=2)))


@step
def notifications():
    db.add_notice_handler(lambda notice: show(notice.severity, notice.message_primary))
    db.execute("LISTEN news; DO $$ BEGIN RAISE WARNING 'listening'; END $$")
    with psycopg.connect(URL) as other:
        other.execute("SELECT pg_notify('news', %s)", ["é"])
        sender = other.info.backend_pid
    show([(each.channel, each.payload, each.pid == sender) for each in db.notifies(timeout=60, stop_after=1)])


@step
def types():
    db.execute(
        """CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (n int, mood mood);
        CREATE TYPE span AS RANGE (subtype = float8)"""
    )
    moods = enum.EnumInfo.fetch(db, "mood")
    enum.register_enum(moods, db)
    pairs = composite.CompositeInfo.fetch(db, "pair")
    composite.register_composite(pairs, db)
    register_range(RangeInfo.fetch(db, "span"), db)
    multirange.register_multirange(multirange.MultirangeInfo.fetch(db, "span_multirange"), db)
    hstore.register_hstore(TypeInfo.fetch(db, "hstore"), db)
    show(TypeInfo.fetch(db, "missing"), TypeInfo.fetch(db, "int4"), composite.CompositeInfo.fetch(db, "t").field_types)
    for placeholder, binary in [("%t", False), ("%b", True)]:
        sql = f"SELECT {placeholder}, {placeholder}, span(1, 2), span_multirange(span(1, 2))"
        show(db.execute(sql, [[pairs.python_type(1, moods.enum.glad)], {"a": None}], binary=binary).fetchone())


@step
def errors():
    for sql in ["INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (NULL)", "SELECT nothing FROM t"]:
        try:
            db.execute(sql)
        except psycopg.Error as error:
            fields = ["sqlstate", "message_detail", "schema_name", "table_name", "column_name", "constraint_name", "statement_position"]
            show([getattr(error.diag, field) for field in fields])
    db.isolation_level, db.read_only, db.deferrable = psycopg.IsolationLevel.SERIALIZABLE, True, True
    show(refusal(db.transaction()(lambda: db.execute("DELETE FROM t"))))
