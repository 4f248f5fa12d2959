"""Print the built-in backend's OpenAPI document: `python -m tests.devapi.print_openapi`."""

import json

from edge.devapi import openapi_document

if __name__ == "__main__":
    print(json.dumps(openapi_document(), indent=2))
