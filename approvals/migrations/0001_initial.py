import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Channel',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.SlugField(unique=True)),
                ('kind', models.CharField(choices=[('apprise', 'Apprise'), ('webhook', 'Webhook')], max_length=16)),
                ('url', models.CharField(blank=True, help_text="A webhook's address.", max_length=500, validators=[django.core.validators.RegexValidator('\\Ahttps?://[^\\s/@?#]+([/?]\\S*)?\\Z', 'Give an http or https address that holds no user name or password.')])),
                ('secret_env', models.CharField(help_text="The environment variable that holds the Apprise URL, or the webhook's signing secret (whsec_...).", max_length=100, validators=[django.core.validators.RegexValidator('\\A[A-Z_][A-Z0-9_]*\\Z', 'Give the name of an environment variable, not the secret.')], verbose_name="secret's variable")),
                ('project', models.CharField(blank=True, help_text='Leave empty for all projects.', max_length=200)),
                ('topics', models.JSONField(blank=True, default=list, help_text='Such as "approval" or "run.failed"; none for all.')),
            ],
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('user', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='member', serialize=False, to=settings.AUTH_USER_MODEL)),
                ('role', models.CharField(choices=[('admin', 'Admin'), ('approver', 'Approver'), ('submitter', 'Submitter'), ('auditor', 'Auditor')], max_length=16)),
                ('projects', models.JSONField(blank=True, null=True)),
                ('os_name', models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name='ApprovalRequest',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=32)),
                ('run', models.CharField(blank=True, max_length=64)),
                ('project', models.CharField(blank=True, max_length=200)),
                ('title', models.TextField()),
                ('reasons', models.JSONField(default=list)),
                ('facts', models.JSONField()),
                ('digest', models.CharField(max_length=64)),
                ('details', models.JSONField(default=dict)),
                ('submitter_name', models.TextField()),
                ('submitter_person', models.TextField()),
                ('self_approval', models.BooleanField(default=False)),
                ('required', models.PositiveSmallIntegerField(default=1)),
                ('approvers', models.JSONField(default=list)),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('changes_requested', 'Changes Requested'), ('expired', 'Expired'), ('withdrawn', 'Withdrawn')], default='pending', max_length=20)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('remind_at', models.DateTimeField(blank=True, null=True)),
                ('expires_at', models.DateTimeField(blank=True, null=True)),
                ('settled_at', models.DateTimeField(blank=True, null=True)),
            ],
            options={
                'indexes': [models.Index(fields=['state', 'id'], name='request_by_state'), models.Index(fields=['run', 'id'], name='request_by_run'), models.Index(fields=['project', 'id'], name='request_by_project'), models.Index(fields=['kind', 'id'], name='request_by_kind'), models.Index(fields=['run', 'kind', 'id'], name='request_by_run_and_kind')],
            },
        ),
        migrations.CreateModel(
            name='Notification',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=64)),
                ('project', models.CharField(blank=True, max_length=200)),
                ('run', models.CharField(blank=True, max_length=64)),
                ('title', models.TextField()),
                ('body', models.TextField(blank=True)),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('sent', 'Sent'), ('failed', 'Failed')], default='pending', max_length=16)),
                ('tries', models.PositiveSmallIntegerField(default=0)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('channel', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notifications', to='approvals.channel')),
            ],
        ),
        migrations.CreateModel(
            name='NotificationAttempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(auto_now_add=True)),
                ('error', models.TextField(blank=True)),
                ('notification', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='attempts', to='approvals.notification')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(blank=True, max_length=100)),
                ('prefix', models.CharField(max_length=16)),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('expires_at', models.DateTimeField()),
                ('revoked_at', models.DateTimeField(blank=True, null=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Decision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('actor_kind', models.CharField(max_length=16)),
                ('actor_name', models.TextField()),
                ('person', models.TextField()),
                ('decision', models.CharField(choices=[('approve', 'Approve'), ('reject', 'Reject'), ('request_changes', 'Request Changes')], max_length=16)),
                ('comment', models.TextField(blank=True)),
                ('self_approved', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('request', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='decisions', to='approvals.approvalrequest')),
            ],
            options={
                'ordering': ['id'],
                'constraints': [models.UniqueConstraint(fields=('request', 'person'), name='one_decision_each')],
            },
        ),
        migrations.AddIndex(
            model_name='notification',
            index=models.Index(fields=['state', 'due_at'], name='notification_due'),
        ),
    ]
