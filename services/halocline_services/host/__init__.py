"""Runs stages live: connection, queues, workers, checkpoints and shutdown.

`router` takes messages from the broker and hands each to its sensor's `worker`, a child process that runs a
`session_chain` for each sensor. `process`, `children` and `logs` serve every service, and `recorder` stores
raw feeds.
"""
