"""`python -m benchmarks.recovery_rates`: what each method recovers, through HTTP, Ray and SQL."""

from typing import Any

from benchmarks.serving import warm_server
from trifact_service import Client, Experiment

TRIALS, SEED = 20, 2027


def run(client: Client, **parameters: Any) -> Experiment:
    spec = {"kind": "recovery", "trials": TRIALS, "seed": SEED, "parameters": parameters}
    return client.submit(spec).wait()


def show(experiment: Experiment, parameter: str) -> None:
    rates = experiment.violation_rates("recovery")
    rates["succeeded"] = rates["trials"] - rates["violations"] - rates["errors"]
    table = rates.pivot(index=parameter, columns=["method", "check"], values="succeeded")
    print(table.to_string(), flush=True)


def main() -> None:
    with warm_server() as (_, client, _):
        show(run(client, s={"from": 1, "to": 45}), "s")
        show(run(client, s=[3, 6, 9, 11, 12, 13, 15, 29, 45], method="paper", iterations=200), "s")
        show(run(client, rank=[40, 30, 20, 10], method=["auto", "paper"], iterations=50), "rank")
        noisy = run(client, noise=[0.01, 0.1, 0.3]).trials()
        for side in "ab":
            ratio = noisy[f"d_error_mean_{side}"] / noisy[f"oracle_error_{side}"]
            print(
                f"worst error over least squares, side {side}:",
                ratio.groupby(noisy["noise"]).max().to_dict(),
            )


if __name__ == "__main__":
    main()
