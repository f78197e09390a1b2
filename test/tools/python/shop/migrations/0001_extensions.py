from django.contrib.postgres import operations
from django.db import migrations


class Migration(migrations.Migration):
    operations = [
        operations.BtreeGinExtension(),
        operations.BtreeGistExtension(),
        operations.CITextExtension(),
        operations.CryptoExtension(),
        operations.HStoreExtension(),
        operations.TrigramExtension(),
        operations.UnaccentExtension(),
    ]
