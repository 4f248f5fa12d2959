"""JupyterLab's settings behind the edge."""

from jupyter_server.auth import IdentityProvider, User


class EdgeIdentity(IdentityProvider):
    """Take the user from the edge's identity header, in place of Jupyter's own token and sign-in page."""

    def get_user(self, handler):
        name = handler.request.headers.get("X-Lab-User")
        return User(name) if name else None


c = get_config()  # noqa: F821
c.ServerApp.identity_provider_class = EdgeIdentity
c.IdentityProvider.token = ""
# Whoever reaches this port can send that header, so it must stay on loopback.
c.ServerApp.ip = "127.0.0.1"
# The edge knows one port, so fail if it is taken.
c.ServerApp.port_retries = 0
c.ServerApp.open_browser = False
# Containers often have no other user.
c.ServerApp.allow_root = True
# The policy does not offer /api/shutdown.
c.ServerApp.quit_button = False

# Nothing is fetched from the internet.
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
