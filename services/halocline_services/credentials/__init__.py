"""Makes what a deployment beyond loopback needs: tokens, TLS, and broker logins."""
