from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from autoplatform.metrics import metrics

admin.autodiscover()

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("metrics", metrics),
    path("api/v1/", include("runs.api.urls")),
    path("", include("approvals.views")),  # before the admin, one of whose pages it wraps
    path("admin/", admin.site.urls),
    path("phone/", include("runs.admin.phone")),
]
