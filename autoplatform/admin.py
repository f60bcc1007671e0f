"""Takes django-q's pages out of the admin: its schedule form would run any function that an admin names."""

from django.contrib import admin
from django_q.models import Failure, OrmQ, Schedule, Success

admin.site.unregister([Failure, OrmQ, Schedule, Success])
