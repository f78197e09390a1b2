import os

os.environ["RELEASE"] = "1"

import django_site
from django.core.management import call_command
from shop.models import Author, Book, Tag

call_command("makemigrations", "shop", name="first", verbosity=0)
call_command("migrate")
author = Author.objects.create(name="Zoë", email=None, born="1950-03-04", address="::1")
book = Book.objects.create(author=author, title="Running rivers", pages="120", price="9.50", words=["wet", "long"])
book.tags.add(Tag.objects.create(name="nature"))
