"""A caller of the API, and a team whose table has something to hide."""

import re
from pathlib import Path

import requests
from helpers import rule

ORDERS = "/connections/files/schemas/sales/tables/orders"
PEOPLE = "/connections/files/schemas/hr/tables/people"
PASSWORD = "a long enough password"
# A masked column's cells, a cell that cannot be read, and the cells of the rows that are filtered out.
SECRETS = re.compile("zebra|quokka|987654|wombat|south", re.IGNORECASE)
PEOPLE_RULES = [
    {
        "id": "mail",
        "kind": "format",
        "column": "email",
        "format": "email",
        "message": "{email} of {name} is no address",
    },
    rule("salary > 0", id="paid", column="salary", message="{salary}", group_by=["email"]),
    rule("age < 40", id="young", column="age", message="{name}, {email}", group_by=["region"]),
    {"id": "once", "kind": "unique", "columns": ["email"]},
    {"id": "listed", "kind": "query", "category": "Validity", "query": "SELECT email, region FROM hr.people"},
]


class Api:
    def __init__(self, link, key=None):
        self.address, self.session = re.match(r"https?://[^/]+", link)[0] + "/api", requests.Session()
        self.session.trust_env = False
        self.session.headers.update({"Authorization": f"Bearer {key}"} if key else {})

    def send(self, method, path, body=None, **query):
        return self.session.request(method, self.address + path, json=body, params=query, timeout=120)

    def _json(self, *given, **query):
        reply = self.send(*given, **query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def get(self, path, **query):
        return self._json("GET", path, **query)

    def post(self, path, body=None, **query):
        return self._json("POST", path, body, **query)

    def check(self, table="sales.orders", samples=False, **query):
        body = {"check_search_filters": {"fullTableName": table}, "collect_error_samples": samples}
        return self.post("/jobs/runchecks", body, **query)

    def routes(self, **names):
        """Every method and path in the OpenAPI document, with its parts filled in."""
        names = {"connection": "files", "schema": "sales", "table": "orders", "timeScale": "daily"} | names
        for path, methods in self.get("/openapi.json")["paths"].items():
            filled = re.sub(r"\{(\w+)\}", lambda found: str(names.get(found[1], 1)), path.removeprefix("/api"))
            yield from ((method.upper(), filled) for method in methods)


def team(home, password=None):
    """Its viewer and editor see the northern rows of hr.people, with email and salary masked."""
    for role in ("viewer", "editor", "admin"):
        home.team.users.add(role, role, password)
    rows = [
        f"{n},{'Wombat' if n % 3 == 0 else 'Ada'} {n},{'south' if n % 3 == 0 else 'north'},"
        f"zebra{n // 2}{'@example.com' * (n % 5 > 0)},{'quokka' if n == 4 else 987654 + n % 2 * 987654000},{20 + n}"
        for n in range(1, 31)
    ]
    Path("private").mkdir()
    Path("private/people.csv").write_text("id,name,region,email,salary,age\n" + "\n".join(rows))
    home.import_table("private/people.csv", "hr.people")
    home.declare("hr.people", key=["email"])
    home.add_rules("hr.people", PEOPLE_RULES)
    home.team.limit("hr.people", "editor", rows="region = 'north'", masks={"email": "hash", "salary": "hide"})
    Path("exports").mkdir()
    home.connections.add("exports", "folder", path=Path("exports").resolve())
    return {role: home.as_user(role) for role in ("viewer", "editor", "admin")}
