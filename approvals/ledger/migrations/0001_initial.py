import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Checkpoint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('size', models.BigIntegerField(db_index=True)),
                ('root', models.TextField()),
                ('key', models.TextField()),
                ('signature', models.TextField()),
                ('at', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False)),
                ('at', models.DateTimeField()),
                ('kind', models.TextField()),
                ('actor_kind', models.TextField()),
                ('actor', models.TextField()),
                ('run', models.TextField(blank=True)),
                ('project', models.TextField(blank=True)),
                ('files_json', models.TextField()),
                ('data_json', models.TextField()),
                ('hashes', models.BinaryField()),
            ],
            options={
                'indexes': [models.Index(fields=['at', 'id'], name='event_by_at'), models.Index(fields=['kind', 'id'], name='event_by_kind'), models.Index(fields=['actor', 'id'], name='event_by_actor'), models.Index(fields=['run', 'id'], name='event_by_run'), models.Index(fields=['project', 'id'], name='event_by_project')],
            },
        ),
        migrations.CreateModel(
            name='EventFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('path', models.TextField()),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='ledger.event')),
            ],
            options={
                'indexes': [models.Index(fields=['path', 'event'], name='event_by_file')],
            },
        ),
    ]
