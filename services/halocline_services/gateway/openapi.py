"""Prints the gateway's OpenAPI document, from which the console's types are generated."""

import json

from halocline_services.gateway.app import create_api

if __name__ == "__main__":
    print(json.dumps(create_api().openapi()))
