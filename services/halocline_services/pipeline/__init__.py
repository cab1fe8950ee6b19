"""How stages are found and joined, live and offline alike.

`registry` lists the installed stages, and `chain` passes messages between one sensor's. `ledger` turns a
stage's reports into findings, `health` judges heartbeats, and `deadline` limits a plug-in's time.
"""
