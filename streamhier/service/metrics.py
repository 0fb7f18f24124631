"""What the service counts, in Prometheus's format."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from streamhier.service.projects import Project, Projects

SECONDS_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
BATCH_BUCKETS = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self, projects: Projects) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("streamhier_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "streamhier_request_seconds", "Time to answer.", ["route"], registry=registry, buckets=SECONDS_BUCKETS
        )
        self.documents = Counter("streamhier_documents", "Documents labelled.", ["project"], registry=registry)
        self.decisions = Counter("streamhier_decisions", "Decisions saved.", ["project"], registry=registry)
        self.batches = Histogram(
            "streamhier_batch_requests", "Requests labelled together.", registry=registry, buckets=BATCH_BUCKETS
        )
        self.waiting = Gauge("streamhier_waiting_requests", "Requests in the queue.", registry=registry)
        self.generation, self.switches, self.is_stale = (
            Gauge(f"streamhier_model_{name}", meaning, ["project"], registry=registry)
            for name, meaning in (
                ("generation", "The generation being served."),
                ("switches", "Switches to a new model since the start."),
                ("stale", "1 while the store holds something that cannot be served."),
            )
        )
        for project in projects:
            self.follow(project)

    def follow(self, project: Project) -> None:
        self.generation.labels(project.id).set_function(lambda: project.facts.generation)
        self.switches.labels(project.id).set_function(lambda: project.n_switches)
        self.is_stale.labels(project.id).set_function(lambda: project.fault is not None)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self.requests.labels(route, status).inc()
        self.seconds.labels(route).observe(seconds)

    def count_batch(self, project_id: str, n_requests: int, n_documents: int) -> None:
        self.batches.observe(n_requests)
        self.documents.labels(project_id).inc(n_documents)
