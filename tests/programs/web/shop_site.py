"""A Django site with one page, for WSGI servers."""

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.template import engines
from django.urls import path

PAGE = """{% for item in items %}<tr><td>{{ item.name|title }}</td>
<td>{{ item.price|floatformat:2 }}</td></tr>{% endfor %}"""

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)


def render_invoice(_request):
    items = [{"name": f"item <{number}>", "price": number / 3} for number in range(100)]
    page = engines["django"].from_string(PAGE).render({"items": items})  # /* RENDER */
    return HttpResponse(page)


urlpatterns = [path("", render_invoice)]
application = get_wsgi_application()
