"""Two releases of one application. Django writes the migration between them."""
import os
import uuid

from django.contrib.postgres import fields, indexes as postgres
from django.contrib.postgres.constraints import ExclusionConstraint
from django.contrib.postgres.search import SearchVector, SearchVectorField
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower, Now

SECOND = os.environ.get("RELEASE") != "1"


class Tag(models.Model):
    id = (models.BigAutoField if SECOND else models.AutoField)(primary_key=True)
    name = models.SlugField(unique=SECOND)


class Author(models.Model):
    name = models.CharField(max_length=200 if SECOND else 50, db_index=True, db_comment="As printed")
    email = models.EmailField(null=not SECOND, default="nobody@example.com")
    born = models.DateField(null=True, blank=True)
    address = models.GenericIPAddressField(null=True, blank=True)
    if SECOND:
        rank = models.PositiveSmallIntegerField(db_default=1)
        code = models.CharField(max_length=9, db_collation="C", blank=True, default="")

    class Meta:
        db_table_comment = "Who writes"
        constraints = [models.UniqueConstraint(Lower("name"), name="one_name")]


class Book(models.Model):
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    author = models.ForeignKey(Author, models.CASCADE, null=SECOND)
    tags = models.ManyToManyField(Tag, blank=True)
    title = models.TextField() if SECOND else models.CharField(max_length=80)
    price = models.DecimalField(max_digits=10 if SECOND else 6, decimal_places=2, default=0)
    pages = models.IntegerField(default=0) if SECOND else models.CharField(max_length=5, default="0")
    added = models.DateTimeField(db_default=Now())
    reading = models.DurationField(null=True, blank=True)
    cover = models.BinaryField(null=True)
    data = models.JSONField(default=dict, blank=True)
    words = fields.ArrayField(models.CharField(max_length=30 if SECOND else 20), default=list, blank=True)
    grid = fields.ArrayField(fields.ArrayField(models.IntegerField()), null=True, blank=True)
    extra = fields.HStoreField(default=dict, blank=True)
    if SECOND:
        document = SearchVectorField(null=True, editable=False)
        double = models.GeneratedField(expression=F("id") * 2, output_field=models.IntegerField(), db_persist=True)
    else:
        obsolete = models.FloatField(null=True, db_index=True)

    class Meta:
        unique_together = [("author", "title")]
        constraints = [models.CheckConstraint(condition=Q(price__gte=0), name="not_negative")]
        indexes = [models.Index(fields=["-added"], name="newest" if SECOND else "latest", include=["price"])]
        if SECOND:
            indexes += [
                models.Index(Lower("title").desc(nulls_last=True), name="dear", condition=Q(price__gt=10)),
                postgres.GinIndex(fields=["data"], name="by_data", fastupdate=False),
                postgres.GinIndex(fields=["words", "pages"], name="by_word"),
                postgres.GinIndex(fields=["title"], opclasses=["gin_trgm_ops"], name="by_trigram"),
                postgres.GinIndex(SearchVector("title", config="english"), name="by_lexeme"),
                postgres.GistIndex(fields=["document"], name="by_document"),
                postgres.HashIndex(fields=["key"], name="by_key"),
                postgres.BrinIndex(fields=["added"], name="by_age", pages_per_range=16),
            ]


class Loan(models.Model):
    book = models.ForeignKey(Book, models.PROTECT)
    during = fields.DateTimeRangeField()
    chapters = fields.IntegerRangeField(null=True)
    place = models.IntegerField(null=True)

    class Meta:
        if SECOND:
            constraints = [
                ExclusionConstraint(name="one_reader", expressions=[("book", "="), ("during", "&&")]),
                models.UniqueConstraint(fields=["place"], name="one_place", deferrable=models.Deferrable.DEFERRED),
                models.UniqueConstraint(fields=["book", "chapters"], name="one_part", nulls_distinct=False),
            ]
