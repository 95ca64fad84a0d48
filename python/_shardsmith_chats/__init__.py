"""Renders chats for the engine, which starts a process of `serve` for each of its threads.

It lies outside the package, so that such a process imports only Jinja2.
"""
