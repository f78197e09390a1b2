import io
from datetime import UTC, datetime, timedelta

import django_site
from django.contrib.auth.models import User
from django.contrib.postgres import aggregates, search
from django.contrib.postgres.expressions import ArraySubquery
from django.core.management import call_command
from django.db import connection, models, transaction
from django.db.models import Count, Exists, F, OuterRef, Q, Sum, Value, Window, functions
from django.db.models.fields.json import KT
from django.test import Client
from shop.models import Author, Book, Loan, Tag
from steps import refusal, show, step

NOON = datetime(2024, 3, 31, 12, tzinfo=UTC)
books = Book.objects.order_by("id")


def command(*arguments, **options):
    output = io.StringIO()
    call_command(*arguments, stdout=output, **options)
    return output.getvalue()


def matches(**conditions):
    for name, value in conditions.items():
        show(name, list(books.filter(**{name: value}).values_list("id", flat=True)))


def computed(*expressions):
    for expression in expressions:
        show(list(books.annotate(value=expression).values_list("value", flat=True)))


@step
def second_migration():
    command("makemigrations", "shop", name="second", interactive=False)
    show(command("migrate"), command("migrate", "shop", "0002"), command("migrate"))
    show(command("makemigrations", check=True), command("migrate", check=True))


@step
def writes():
    with transaction.atomic():
        author, _ = Author.objects.get_or_create(name="Abe", defaults={"born": "1970-01-01"})
        data = {"kind": "poem", "size": {"w": 3}, "list": [1, "a"], "none": None}
        Book.objects.bulk_create(
            [
                Book(author=author, title="Cats and dogs", price=20, pages=50, data=data, extra={"a": "1", "b": None}),
                Book(author=author, title="Café stories", grid=[[1, 2], [3, 4]], cover=b"\0\xff", reading=timedelta(2, 5)),
            ]
        )
        books.update(added=NOON, price=F("price") + 1, key=functions.Cast(functions.MD5("title"), models.UUIDField()))
        Tag.objects.bulk_create([Tag(name="nature"), Tag(name="pets")], update_conflicts=True, update_fields=["name"], unique_fields=["name"])
        locked = list(books.select_related("author").select_for_update(of=["self"], no_key=True, skip_locked=True))
        for book in locked:
            book.pages += 1
        Book.objects.bulk_update(locked, ["pages"])
        show(refusal(transaction.atomic()(lambda: Author.objects.create(name="ABE"))))
        show(refusal(transaction.atomic()(lambda: books.update(price=-1))))
        show(Author.objects.create(name="Gone").delete())
    show(refusal(transaction.atomic()(lambda: Book.objects.create(author_id=99, title="Orphan"))))
    show(list(books.values().iterator(chunk_size=2)))


@step
def queries():
    show(books.aggregate(Sum("price"), models.Avg("pages"), models.StdDev("pages"), n=Count("tags", filter=Q(pages__gt=9))))
    show(list(Author.objects.filter(Exists(books.filter(author=OuterRef("pk")))).annotate(n=Count("book")).order_by("n").values()))
    show(list(books.order_by("author", "-price").distinct("author").values("title")), list(books.datetimes("added", "week")))
    matches(title__iregex=r"^c.*s$", title__icontains="RIVER", added__week_day=1, added__date=NOON.date(), key__startswith="a")
    computed(
        Window(functions.Rank(), partition_by="author", order_by="-price"),
        functions.TruncMonth("added"),
        functions.ExtractIsoYear("added"),
        F("added") + F("reading"),
        functions.Concat("title", Value("/"), "pages", output_field=models.TextField()),
        functions.SHA256("title"),
        functions.SHA1("title"),
        functions.Round(functions.Log(2, "price"), 3),
        functions.Collate("title", "C"),
    )


@step
def json():
    matches(data__kind="poem", data__size__w__gt=2, data__contains={"list": [1]}, data__has_any_keys=["kind", "x"])
    matches(data__none=None, data__list__1__iexact="A", data__contained_by={}, data__kind__in=["poem"], data__x__isnull=True)
    computed(KT("data__size__w"), functions.JSONObject(t="title", p=F("pages") + 1), functions.JSONArray("title", "price"))


@step
def arrays_and_hstore():
    matches(words__contains=["wet"], words__overlap=["long"], words__len=0, words__0="wet", words__0_1=["wet"], grid__1__0=3)
    matches(extra__a="1", extra__has_key="b", extra__contains={"a": "1"}, extra__keys__overlap=["a"], extra__values__contains=["1"])
    computed(ArraySubquery(Tag.objects.filter(book=OuterRef("pk")).values("name")))
    show(
        books.aggregate(
            a=aggregates.ArrayAgg("author", distinct=True, default=[]),
            s=aggregates.StringAgg("title", ";", order_by="-title"),
            j=aggregates.JSONBAgg("pages", order_by="id"),
            b=aggregates.BitXor("pages"),
            r=functions.Round(aggregates.RegrSlope("pages", "price"), 6),
        )
    )


@step
def ranges():
    day = timedelta(1)
    with transaction.atomic():
        Loan.objects.create(book_id=1, during=(NOON, NOON + day), chapters=(1, 5), place=1)
        Loan.objects.create(book_id=1, during=(NOON + day, None), place=2)
        Loan.objects.update(place=3 - F("place"))
    show(refusal(lambda: Loan.objects.create(book_id=1, during=(NOON, None), chapters=(7, 8))))
    show(list(Loan.objects.filter(during__contains=NOON, chapters__overlap=(4, 9), chapters__startswith=1).values()))


@step
def text_search():
    books.update(document=search.SearchVector("title", weight="A", config="english"))
    query = search.SearchQuery("run or cat", search_type="websearch", config="english")
    matches(document=query, title__search="dog", title__trigram_similar="Cats and dog", title__unaccent__istartswith="cafe")
    computed(search.SearchRank("document", query), search.SearchHeadline("title", query), search.TrigramSimilarity("title", "river"))


@step
def admin():
    User.objects.create_superuser("root", password="secret")
    client = Client()
    assert client.post("/admin/login/", {"username": "root", "password": "secret"}).status_code == 302
    form = {"name": "New", "email": "new@example.com", "rank": 2}
    assert client.post("/admin/shop/author/add/", form).status_code == 302
    author = f"shop/author/{Author.objects.get(name='New').pk}"
    assert client.post(f"/admin/{author}/change/", {**form, "born": "2000-02-29"}).status_code == 302
    assert "one_name" in client.post("/admin/shop/author/add/", {**form, "name": "NEW"}).text
    for page in ["", "auth/user/1/change/", "shop/book/1/change/", f"{author}/history/", f"{author}/delete/"]:
        assert client.get(f"/admin/{page}").status_code == 200, page
    for page in ["shop/author/?q=ne&born__year=2000", "shop/book/?_facets=1&o=2.-1", "shop/book/?tags__id__exact=1"]:
        show(client.get(f"/admin/{page}").context_data["cl"].result_list)


@step
def inspectdb():
    show(command("inspectdb", include_views=True, include_partitions=True))
    with connection.cursor() as cursor:
        for table in ["shop_author", "shop_book", "shop_loan"]:
            show(*sorted(connection.introspection.get_constraints(cursor, table).items()), connection.introspection.get_sequences(cursor, table))


@step
def dump_and_load():
    dump = command("dumpdata", "shop")
    with open("shop.json", "w") as file:
        file.write(dump)
    show(dump, command("flush", interactive=False), command("loaddata", "shop.json"))
    assert command("dumpdata", "shop") == dump
    show(Tag.objects.create(name="next").pk, command("migrate", "shop", "zero"))
