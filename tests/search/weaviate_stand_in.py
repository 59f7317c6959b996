"""Enough of Weaviate, on loopback, to serve the real client.

It shows that requests have the right shape, and it has the traps that Weaviate's users report. Its ranking is
its own, and says nothing of Weaviate's.
"""

import json
import math
import operator
import re
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import numpy as np
from google.protobuf.json_format import MessageToDict
from weaviate.proto.v1 import base_pb2, batch_delete_pb2, batch_pb2, search_get_pb2, weaviate_pb2_grpc

MOST_DELETED_AT_ONCE = 10_000
_SERVING = b"\x08\x01"
_TOKENIZERS = {
    "field": lambda text: [text.strip()],
    "whitespace": str.split,
    "word": lambda text: re.findall(r"[^\W_]+", text.lower()),
}
_COMPARISONS = {
    base_pb2.Filters.OPERATOR_GREATER_THAN_EQUAL: operator.ge,
    base_pb2.Filters.OPERATOR_LESS_THAN: operator.lt,
}


class Collection:
    def __init__(self, schema):
        self.schema = schema
        self.objects = {}
        self.vectors = {}

    def tokens(self, name, text):
        declared = next(entry for entry in self.schema["properties"] if entry["name"] == name)
        return _TOKENIZERS[declared.get("tokenization", "word")](text)

    def where(self, filters):
        passes = self._test(filters)
        return [key for key, properties in self.objects.items() if passes(properties)]

    def _test(self, filters):
        name = filters.target.property
        if filters.operator == filters.OPERATOR_UNSPECIFIED:
            return lambda properties: True
        if filters.operator == filters.OPERATOR_AND:
            tests = [self._test(part) for part in filters.filters]
            return lambda properties: all(test(properties) for test in tests)
        if filters.operator != filters.OPERATOR_CONTAINS_ANY:
            compare, bound = _COMPARISONS[filters.operator], datetime.fromisoformat(filters.value_text)
            return lambda properties: compare(datetime.fromisoformat(properties[name]), bound)
        if filters.HasField("value_int_array"):
            return lambda properties: properties.get(name) in filters.value_int_array.values
        wanted = {token for value in filters.value_text_array.values for token in self.tokens(name, value)}
        return lambda properties: not wanted.isdisjoint(self.tokens(name, properties[name]))

    def bm25(self, search, keys):
        (name,) = search.properties
        counts = {key: Counter(self.tokens(name, properties[name])) for key, properties in self.objects.items()}
        mean_length = sum(held.total() for held in counts.values()) / max(len(counts), 1)
        holders = {term: sum(term in held for held in counts.values()) for term in self.tokens(name, search.query)}
        enough = all if search.search_operator.operator == search.search_operator.OPERATOR_AND else any
        return {
            key: sum(
                math.log(1 + (len(counts) - number + 0.5) / (number + 0.5))
                * counts[key][term]
                / (counts[key][term] + 1.2 * (0.25 + 0.75 * counts[key].total() / mean_length))
                for term, number in holders.items()
            )
            for key in keys
            if enough(term in counts[key] for term in holders)
        }

    def cosines(self, search, keys):
        vector = np.frombuffer(search.vectors[0].vector_bytes, "<f4")
        return {key: float(self.vectors[key] @ vector) for key in keys if key in self.vectors}


class WeaviateStandIn(weaviate_pb2_grpc.WeaviateServicer):
    def __init__(self):
        self.reset()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Rest)
        self._http.weaviate = self
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        self._grpc = grpc.server(ThreadPoolExecutor(1))
        weaviate_pb2_grpc.add_WeaviateServicer_to_server(self, self._grpc)
        health = {"Check": grpc.unary_unary_rpc_method_handler(self._health)}
        self._grpc.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("grpc.health.v1.Health", health)])
        self.grpc_port = self._grpc.add_insecure_port("127.0.0.1:0")
        self._grpc.start()
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def reset(self):
        self.collections = {}
        self.calls = []
        self.key = None
        self.http_down = self.grpc_down = self.deletes_fail = False
        self.refused_post_ids = set()

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        self._grpc.stop(None).wait()

    def _health(self, request, context):
        self._receive("Check", context)
        return _SERVING

    def _receive(self, call, context):
        self.calls.append(call)
        if self.grpc_down:
            context.abort(grpc.StatusCode.UNAVAILABLE, "down")

    def BatchObjects(self, request, context):
        self._receive("BatchObjects", context)
        reply = batch_pb2.BatchObjectsReply()
        for position, entry in enumerate(request.objects):
            collection = self.collections[entry.collection]
            properties = MessageToDict(entry.properties.non_ref_properties)
            vectors = [np.frombuffer(vector.vector_bytes, "<f4") for vector in entry.vectors]
            lengths = {len(vector) for vector in (*vectors, *list(collection.vectors.values())[:1])}
            if properties["post_id"] in self.refused_post_ids or len(lengths) > 1:
                reply.errors.add(index=position, error="not stored")
                continue
            collection.objects[entry.uuid] = properties
            collection.vectors.pop(entry.uuid, None)
            collection.vectors.update((entry.uuid, vector) for vector in vectors)
        return reply

    def BatchDelete(self, request, context):
        self._receive("BatchDelete", context)
        collection = self.collections[request.collection]
        keys = collection.where(request.filters)[:MOST_DELETED_AT_ONCE]
        if self.deletes_fail:
            return batch_delete_pb2.BatchDeleteReply(matches=len(keys), failed=len(keys))
        for key in keys:
            del collection.objects[key]
            collection.vectors.pop(key, None)
        return batch_delete_pb2.BatchDeleteReply(matches=len(keys), successful=len(keys))

    def Search(self, request, context):
        self._receive("Search", context)
        collection = self.collections[request.collection]
        keys = collection.where(request.filters)
        if request.HasField("bm25_search"):
            scores = collection.bm25(request.bm25_search, keys)
        else:
            scores = collection.cosines(request.near_vector, keys)
        reply = search_get_pb2.SearchReply()
        for key in sorted(scores, key=scores.get, reverse=True)[: request.limit]:
            found = reply.results.add()
            found.metadata.id_as_bytes = uuid.UUID(key).bytes
            found.metadata.score, found.metadata.score_present = scores[key], request.metadata.score
            for name in request.properties.non_ref_properties:
                found.properties.non_ref_props.fields[name].text_value = collection.objects[key][name]
        return reply


class _Rest(BaseHTTPRequestHandler):
    def _answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self._route(self.server.weaviate, sent)
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = _answer

    def _route(self, weaviate, sent):
        weaviate.calls.append(self.command)
        if weaviate.http_down:
            return 503, {}
        if weaviate.key and self.headers.get("Authorization") != f"Bearer {weaviate.key}":
            return 401, {}
        match self.command, self.path.split("/")[2:]:
            case "GET", ["meta"] | [".well-known", "live"]:
                return 200, {"version": "1.34.0"}
            case "GET", ["schema", name] if name in weaviate.collections:
                return 200, weaviate.collections[name].schema
            case "DELETE", ["schema", name]:
                weaviate.collections.pop(name, None)
                return 200, {}
            case "POST", ["schema"]:
                schema = json.loads(sent)
                if schema["class"] in weaviate.collections or not re.fullmatch(r"[A-Z]\w*", schema["class"]):
                    return 422, {}
                weaviate.collections[schema["class"]] = Collection(schema)
                return 200, schema
        return 404, {}

    def log_message(self, *arguments):
        pass
