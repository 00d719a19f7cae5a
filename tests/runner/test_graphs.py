"""The bound on tasks in flight."""

import weakref

import numpy as np
from dask import delayed

from cosmoxr.runner.graphs import Flight
from cosmoxr.runner.threads import Threads, threads


def test_shared_inputs_are_made_once_and_few_are_alive_at_a_time():
    made, alive = [], []

    def block(number):
        made.append(weakref.ref(array := np.full(3, number)))
        alive.append(sum(reference() is not None for reference in made))
        return array

    def batch(number):
        return {
            (number, f): delayed(f)(delayed(block)(number, dask_key_name=f"b-{number}")) for f in (sum, max)
        }

    executor = Threads(2)
    found = {tag: future.result() for tag, future in Flight(executor, map(batch, range(100)))}
    executor.close()
    assert found == {(number, f): f([number] * 3) for number in range(100) for f in (sum, max)}
    assert len(made) == 100 and max(alive) <= 10


def test_shared_work_is_done_once_and_a_failure_spares_the_rest_of_its_batch():
    drawn = []

    def draw(number):
        drawn.append(number)
        return number - 3

    def batch(number):
        shared = delayed(draw)(number)
        return {("inverse", number): 1 / shared, ("double", number): 2 * shared}

    with threads() as executor:
        ended = dict(Flight(executor, map(batch, range(40))))
    assert [ended["double", number].result() for number in range(40)] == list(range(-6, 74, 2))
    assert [tag for tag, future in ended.items() if future.exception()] == [("inverse", 3)]
    assert sorted(number for number in drawn if number != 3) == [0, 1, 2, *range(4, 40)]
