"""The live view in a browser. It only reads. The server returns data, and the scripts in `static/` draw it.

Only `app` imports Flask, and it is imported only by the process that serves.
"""
