import asyncio

from trialyard.cluster.ray.slots import Slots


def test_a_cap_holds_across_workers_and_a_dead_workers_slots_come_back():
    async def scenario():
        slots = Slots()
        slots.admit("dying")
        slots.admit("other")
        await slots.acquire("dying", "model", 2)
        await slots.acquire("dying", "model", 2)
        doomed = asyncio.create_task(slots.acquire("dying", "model", 2))
        waiting = [asyncio.create_task(slots.acquire("other", "model", 2)) for _ in range(3)]

        async def granted():
            for _ in range(10):
                await asyncio.sleep(0)
            return sum(task.done() for task in waiting)

        assert await granted() == 0
        slots.dismiss("dying")
        slots.release("dying", "model")  # a late message must not mint a slot
        assert await granted() == 2
        slots.release("other", "model")
        assert await granted() == 3
        assert doomed.done()

    asyncio.run(scenario())
