"""The WSGI application, which Django's development server loads."""

from django.core.wsgi import get_wsgi_application

from portal.startup import set_up_django

set_up_django()
application = get_wsgi_application()
