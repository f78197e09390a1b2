import datetime
import io
import os
import re

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql as pg
from steps import URL, refusal, show, step

engine = sa.create_engine(URL.replace("postgres://", "postgresql+psycopg://"))
config = Config("alembic.ini", stdout=io.StringIO())
ENVIRONMENT = """
from alembic import context
given = context.config.attributes
with given["engine"].begin() as connection:
    context.configure(connection, target_metadata=given["metadata"], compare_server_default=True, include_schemas=True)
    context.run_migrations()
"""


def release(second):
    metadata = sa.MetaData(naming_convention={"fk": "fk_%(table_name)s_%(column_0_name)s", "ix": "ix_%(column_0_label)s"})
    sa.Table(
        "people",
        metadata,
        sa.Column("id", sa.Integer, sa.Identity(start=10), primary_key=True),
        sa.Column("name", sa.String(100 if second else 30), nullable=not second, comment="Full" if second else None),
        sa.Column("mood", sa.Enum("sad", "glad", name="mood"), server_default="glad" if second else "sad"),
        sa.Column("active", sa.Boolean, server_default=sa.true()),
        sa.Column("seen", sa.DateTime(timezone=second), server_default=sa.func.now()),
        sa.Column("data", pg.JSONB, server_default=sa.text("'{}'::jsonb")),
        sa.Column("tags", pg.ARRAY(sa.Text), server_default="{}"),
        sa.Column("key", sa.Uuid, server_default=sa.text("gen_random_uuid()")),
        *(
            [
                sa.Column("address", pg.INET),
                sa.Column("pause", pg.INTERVAL(fields="day to second", precision=3)),
                sa.UniqueConstraint("name", name="one_name", postgresql_nulls_not_distinct=True),
                sa.Index("lowered", sa.text("lower(name::text)"), postgresql_where=sa.text("active")),
                sa.Index("by_data", "data", postgresql_using="gin", postgresql_ops={"data": "jsonb_path_ops"}),
            ]
            if second
            else [sa.Column("old", sa.Float, index=True)]
        ),
        comment="Customers",
    )
    sa.Table(
        "orders",
        metadata,
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("person", sa.ForeignKey("people.id", ondelete="CASCADE" if second else None, deferrable=True), index=True),
        sa.Column("total", sa.Numeric(12 if second else 8, 2), server_default="0"),
        sa.Column("tax", sa.Numeric, sa.Computed("id * 0.2", persisted=True)) if second else sa.Column("note", sa.Text),
        sa.Column("during", pg.DATERANGE),
        sa.CheckConstraint("total >= 0", name="not_negative"),
        sa.Index("newest", sa.text("id DESC"), postgresql_include=["person"]),
        schema="sales",
    )
    return metadata


def migrate(name, metadata):
    config.attributes.update(engine=engine, metadata=metadata)
    script = command.revision(config, name, autogenerate=True, rev_id=name)
    show(re.sub("Create Date.*", "", open(script.path).read()))
    command.upgrade(config, "head")
    command.check(config)


@step
def migrations():
    command.init(config, "migrations")
    with open(os.path.join("migrations", "env.py"), "w") as file:
        file.write(ENVIRONMENT)
    config.set_main_option("script_location", "migrations")
    with engine.begin() as connection:
        connection.execute(sa.schema.CreateSchema("sales"))
    migrate("first", release(False))
    with engine.begin() as connection:
        connection.execute(sa.text("INSERT INTO people (name) VALUES ('Ann'); INSERT INTO sales.orders (person) VALUES (10)"))
    migrate("second", release(True))
    command.downgrade(config, "first")
    command.upgrade(config, "head")
    command.check(config)


@step
def sessions():
    tables = release(True).tables

    class Base(orm.DeclarativeBase):
        pass

    class Order(Base):
        __table__ = tables["sales.orders"]

    class Person(Base):
        __table__ = tables["people"]
        orders = orm.relationship(Order, cascade="all, delete", order_by=Order.id)

    with orm.Session(engine) as session, session.begin():
        june = pg.Range(datetime.date(2024, 6, 1), datetime.date(2024, 7, 1))
        for name in ["Bo", "Cy"]:
            session.add(Person(name=name, mood="sad", data={"a": [1, name]}, tags=[name], orders=[Order(total=5, during=june), Order(total=7)]))
        session.flush()
        insert = pg.insert(Person).values(name="Ann", address="10.0.0.1")
        show(session.scalar(insert.on_conflict_do_update("one_name", set_={"address": insert.excluded.address}).returning(Person.address)))
        with session.begin_nested() as nested:
            show(refusal(lambda: session.execute(sa.update(Order).values(total=-1))))
            nested.rollback()
        for condition in [Person.data["a"][1].astext == "Bo", Person.data.has_key("a"), Person.tags.overlap(["Cy"]), Person.mood < "glad"]:
            people = session.scalars(sa.select(Person).where(condition).options(orm.joinedload(Person.orders)).order_by(Person.id).limit(5))
            show([(person.name, [(order.tax, order.during) for order in person.orders]) for person in people.unique()])
        session.delete(session.get(Person, 10, with_for_update=True))
        show(session.execute(sa.select(Order.id, Order.total).order_by(Order.id).execution_options(yield_per=2)).all())


@step
def reflection():
    with engine.begin() as connection:
        connection.exec_driver_sql(
            """CREATE DOMAIN code AS varchar(5) COLLATE "C" NOT NULL DEFAULT 'x' CHECK (VALUE <> '');
            CREATE TABLE log (at date, code code, codes code[], bits bit(3), moods mood[]) PARTITION BY RANGE (at);
            CREATE TABLE rest PARTITION OF log DEFAULT;
            CREATE VIEW names AS SELECT name FROM people WHERE active;
            CREATE MATERIALIZED VIEW totals AS SELECT person, sum(total) FROM sales.orders GROUP BY 1;
            CREATE TEMP TABLE scratch (id serial PRIMARY KEY)"""
        )
        inspector = sa.inspect(connection)
        for kind in ["schema", "table", "view", "materialized_view", "sequence", "temp_table"]:
            show(kind, sorted(getattr(inspector, f"get_{kind}_names")()))
        show(inspector.get_enums(), inspector.get_domains(), inspector.get_view_definition("totals"), inspector.has_index("people", "lowered"))
        for schema in [None, "sales"]:
            for part in ["columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints", "table_comment", "table_options"]:
                for table in sorted(getattr(inspector, f"get_multi_{part}")(schema, kind=sa.engine.ObjectKind.ANY).items()):
                    show(part, table)
