"""What is sent and what is answered. The OpenAPI document is made from these."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Name = Annotated[str, Field(max_length=500)]
Names = Annotated[list[Name], Field(max_length=1_000)]
Severity = Literal["valid", "warning", "error", "fatal"]
CheckType = Literal["profiling", "monitoring", "partitioned"]
TimeScale = Literal["daily", "monthly"]
JobStatus = Literal["queued", "running", "waiting", "finished", "failed", "cancel_requested", "cancelled"]
IncidentStatus = Literal["open", "acknowledged", "resolved", "muted"]


class Asked(BaseModel):
    """A key that is not known is refused by name, so that a filter is never silently ignored."""

    model_config = ConfigDict(extra="forbid")


class Told(BaseModel):
    model_config = ConfigDict(extra="allow")


class Problem(Told):
    message: str


class TableFilters(Asked):
    connection: Name | None = None
    fullTableName: Name | None = Field(None, description="schema.table. Every name takes *.")
    enabled: Literal[True] | None = Field(None, description="Only active rules ever run.")


class CheckFilters(TableFilters):
    column: Name | None = None
    checkName: Name | None = Field(None, description="A rule's ID.")
    checkType: CheckType | None = None
    timeScale: TimeScale | None = None
    qualityDimension: Name | None = Field(None, description="A rule's category.")
    checkCategory: Name | None = Field(None, description="The family of a rule's kind.")
    checkTarget: Literal["table", "column"] | None = None
    labels: Names | None = None
    tags: Names | None = Field(None, description="Of the rule's column.")


class TimeWindow(Asked):
    daily_partitioning_recent_days: int | None = Field(None, ge=0, le=400)
    monthly_partitioning_recent_months: int | None = Field(None, ge=0, le=400)
    from_date: date | None = None
    to_date: date | None = None


class RunChecks(Asked):
    check_search_filters: CheckFilters
    time_window_filter: TimeWindow | None = None
    collect_error_samples: bool | None = None
    only_new: bool | None = Field(None, description="Judge by the violations that are new since the last accepted run.")


class CollectStatistics(TableFilters):
    columnNames: Names | None = None


class ImportTables(Asked):
    connectionName: Name
    schemaName: Name
    tableNames: Names | None = Field(None, description="Empty means all.")
    tableNameContains: Name | None = None


class RunWorkflow(Asked):
    configuration: Name = ""
    parameters: dict[Name, Name | int | float] = Field({}, max_length=200)


class JobId(Told):
    jobId: int
    createdAt: str
    jobBusinessKey: str | None = None


class JobState(Told):
    jobId: JobId
    jobType: Literal["run_checks", "collect_statistics", "import_tables", "run_workflow"]
    status: JobStatus
    statusChangedAt: str
    errorMessage: str | None = None


class Counters(Told):
    executed_checks: int
    valid_results: int
    warnings: int
    errors: int
    fatals: int
    execution_errors: int


class ChecksResult(Counters):
    """Here `valid_results` includes the warnings."""

    highest_severity: Severity


class ChecksJob(JobState):
    result: ChecksResult | None = None


class StatisticsResult(Told):
    executed_statistics_collectors: int
    columns_analyzed: int
    columns_successfully_analyzed: int
    total_collectors_failed: int
    total_collected_results: int


class StatisticsJob(JobState):
    result: StatisticsResult | None = None


class TypeSnapshot(Told):
    column_type: str
    nullable: bool


class ColumnSpec(Told):
    type_snapshot: TypeSnapshot
    comments: list[str] = []


class TableSpec(Told):
    schema_name: str
    table_name: str
    columns: dict[str, ColumnSpec]
    incremental_time_window: dict[str, int] = {
        "daily_partitioning_recent_days": 7,
        "monthly_partitioning_recent_months": 1,
    }
    comments: list[str] = []


class ImportResult(Told):
    source_table_specs: list[TableSpec]


class ImportJob(JobState):
    result: ImportResult | None = None


class AnyJob(JobState):
    result: dict[str, Any] | None = None


class Standing(Counters):
    highest_historical_severity: Severity | None = None
    data_quality_kpi: float | None = None


class CheckStatus(Standing):
    current_severity: Severity | Literal["execution_error"] | None = None
    last_executed_at: str
    column_name: str | None = None
    check_type: CheckType
    category: str
    quality_dimension: str


class RollUp(Standing):
    current_severity: Severity | None = Field(None, description="Left out if nothing has been checked.")
    last_check_executed_at: str | None = None


class DimensionStatus(RollUp):
    dimension: str


class ColumnStatus(RollUp):
    checks: dict[str, CheckStatus]
    dimensions: dict[str, DimensionStatus]


class TableStatus(ColumnStatus):
    connection_name: str
    schema_name: str
    table_name: str
    total_row_count: int
    row_score: float | None = None
    columns: dict[str, ColumnStatus]
    data_groups: dict[str, RollUp]


class ErrorSample(Told):
    """A key's other parts are row_id2 and so on. Without a key, row_id1 is the row's number."""

    sample_index: int
    result: str
    row_id1: str


class ErrorSamples(Told):
    check_name: str
    check_type: CheckType
    check_category: str
    quality_dimension: str
    column_name: str
    collected_at: str
    error_samples_entries: list[ErrorSample]


class TableEntry(Told):
    connection_name: str
    schema_name: str
    table_name: str
    rows: int
    stored_at: str


class Rule(BaseModel):
    """Shaped like a rule in a rules file, with the other keys of its kind."""

    model_config = ConfigDict(
        extra="allow", json_schema_extra={"examples": [{"category": "Validity", "expression": "quantity > 0"}]}
    )
    id: Name | None = None
    kind: Name | None = None


class Rules(Asked):
    rules: list[Rule] = Field(max_length=5_000)


class AddedRules(Rules):
    notes: list[str] = Field(description="Why some of the table's rules cannot run yet.")


class Violation(Told):
    rule_id: str
    columns: list[str]
    message: str
    waived: bool


class FailingRow(Told):
    row: int = Field(description="From 1.")
    cells: list[str | None] = Field(description="As they were typed.")
    violations: list[Violation]


class FailingRows(Told):
    run: int
    total: int
    offset: int
    columns: list[str]
    rows: list[FailingRow]


class Incident(Told):
    id: int
    table: str
    category: str
    family: str
    status: IncidentStatus
    severity: Severity
    failed_checks: int
    rule_ids: list[str]
    first_seen: str
    last_seen: str
    ticket: str


class IncidentChange(Asked):
    status: IncidentStatus | None = None
    comment: str = Field("", max_length=4_000)
    ticket: str | None = Field(None, max_length=2_000)


class WorkflowProblem(Told):
    step: str
    level: Literal["error", "warning"]
    message: str


class Validation(Told):
    problems: list[WorkflowProblem]
