"""Serves the pipeline over REST and a WebSocket, with the operator's console.

`service.serve` runs it, and `app` puts it together. `access` guards every request. `routes` and
`subscriptions` answer from `pipeline`, which is what the gateway has heard from the other services.
"""
