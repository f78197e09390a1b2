"""Starts Django on DATABASE_URL, and is the site's list of URLs."""
from urllib.parse import urlparse

import django
from django.conf import settings
from steps import URL

url = urlparse(URL)
login = {"NAME": url.path[1:], "USER": url.username, "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}
CONTRIB = ["admin", "auth", "contenttypes", "sessions", "messages", "postgres"]
PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **login}},
    INSTALLED_APPS=[*(f"django.contrib.{name}" for name in CONTRIB), "shop"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": PROCESSORS},
        }
    ],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    ALLOWED_HOSTS=["testserver"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="test",
    STATIC_URL="/static/",
    TIME_ZONE="Europe/Berlin",
)
django.setup()

from django.contrib import admin
from django.urls import path
from shop.models import Author, Book

admin.site.register(Author, search_fields=["name"], list_display=["name", "born"], date_hierarchy="born")
admin.site.register(Book, list_display=["title", "author"], list_filter=["tags", "added"], date_hierarchy="added")
urlpatterns = [path("admin/", admin.site.urls)]
