"""The addresses of the pages for signing in and out, API tokens and the audit log."""

from django.urls import path

from portal.accounts.views import api_tokens, audit_log, signing_in

urlpatterns = [
    path("sign-in/", signing_in.sign_in, name="sign-in"),
    path("sign-in/oidc/", signing_in.oidc_return, name="oidc-return"),
    path("sign-out/", signing_in.sign_out, name="sign-out"),
    path("tokens/", api_tokens.token_list, name="tokens"),
    path("tokens/new/", api_tokens.new_token, name="new-token"),
    path("tokens/<int:token_id>/revoke/", api_tokens.revoke_token, name="revoke-token"),
    path("tokens/<int:token_id>/resume/", api_tokens.resume_token, name="resume-token"),
    path("audit/", audit_log.events, name="audit"),
]
