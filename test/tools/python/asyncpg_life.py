import asyncio
import datetime as dt
import io
import json
from decimal import Decimal

import asyncpg
from steps import URL, show, step

run = asyncio.new_event_loop().run_until_complete
db = run(asyncpg.connect(URL))
run(
    db.execute(
        """CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE DOMAIN moods AS mood[]; CREATE TYPE pair AS (n positive, moods moods); CREATE TYPE span AS RANGE (subtype = float8);
        CREATE TABLE t (id positive PRIMARY KEY, mood mood, pairs pair[], price numeric, at timestamptz, data jsonb)"""
    )
)


def waited(body):
    def wait():
        run(body())

    wait.__name__ = body.__name__
    step(wait)


@waited
async def types():
    cases = {"mood": "sad", "mood[]": ["glad", None], "positive": 3, "positive[]": [[1], [2]], "moods": ["sad"]}
    cases |= {"pair": (1, ["sad"]), "pair[]": [(2, None)], "t": (1, "sad", [], None, None, "{}"), "int8[]": [1]}
    cases |= {"span": asyncpg.Range(1.0, 2.0), "span_multirange": [asyncpg.Range(1.0)], "varbit": asyncpg.BitString("101")}
    cases |= {"interval": dt.timedelta(1, 2), "inet": "10.0.0.1/8", '"char"': b"a", "oid": 5, "regclass": "t", "tid": (1, 2)}
    for name, value in cases.items():
        statement = await db.prepare(f"SELECT $1::{name} AS v")
        show(await statement.fetchval(value), [each[1:] for each in (*statement.get_parameters(), statement.get_attributes()[0].type)])
    try:
        await db.fetchval("SELECT $1::pair", (0, None))
    except asyncpg.CheckViolationError as error:
        show(error.constraint_name, error.data_type_name)


@waited
async def writes():
    async with db.transaction(isolation="repeatable_read"):
        rows = [(n, "glad", [(n, ["sad"])], Decimal(n) / 4, dt.datetime(2024, 1, n, tzinfo=dt.UTC), "[1]") for n in range(1, 6)]
        await db.executemany("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6)", rows[:2])
        show(await db.copy_records_to_table("t", records=rows[2:]))
        show(await db.copy_to_table("t", source=io.BytesIO(b"id,mood\n9,sad\n"), columns=["id", "mood"], format="csv", header=True))
        try:
            async with db.transaction():
                await db.execute("UPDATE t SET id = $1", 1)
        except asyncpg.UniqueViolationError as error:
            show(error.constraint_name)
        show(await db.execute("DELETE FROM t WHERE id = ANY($1)", [2, 3]))
        cursor = await db.cursor("SELECT * FROM t ORDER BY id")
        show(await cursor.forward(1), await cursor.fetch(2), [row async for row in db.cursor("SELECT t FROM t ORDER BY id", prefetch=2)])
    output = io.BytesIO()
    show(await db.copy_from_query("SELECT * FROM t WHERE id > $1 ORDER BY id", 1, output=output, format="csv"), output.getvalue())


@waited
async def codecs():
    await db.set_type_codec("jsonb", schema="pg_catalog", encoder=json.dumps, decoder=json.loads)
    await db.execute("CREATE EXTENSION hstore")
    await db.set_builtin_type_codec("hstore", codec_name="pg_contrib.hstore")
    show(await db.fetchrow("SELECT $1::jsonb -> 'a', $2::hstore || 'b=>2'", {"a": [1]}, {"a": None}))


@waited
async def changed_table():
    show(await db.fetchrow("SELECT * FROM t WHERE id = 9"))
    await db.execute("ALTER TABLE t DROP pairs, ALTER price TYPE text")
    show(await db.fetchrow("SELECT * FROM t WHERE id = 9"))


@waited
async def pools_and_listeners():
    heard = asyncio.Queue()
    await db.add_listener("news", lambda _connection, _pid, *message: heard.put_nowait(message))
    async with asyncpg.create_pool(URL, min_size=1, max_size=1, server_settings={"jit": "off"}) as pool:
        await pool.execute("SET work_mem = '9MB'; NOTIFY news, 'hello'")
        try:
            await pool.execute("SELECT pg_sleep(100)", timeout=0.2)
        except TimeoutError:
            show(await heard.get(), await pool.fetchval("SHOW work_mem"))
