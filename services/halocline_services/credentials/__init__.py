"""Makes what a deployment beyond loopback needs: tokens, TLS, and broker logins.

`folder` writes the secrets folder of `halocline secure`, with `certificates` and Mosquitto's files from
`mosquitto`.
"""
