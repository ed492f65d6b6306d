import torch

from posearena.benchmarks.footprint import count_flops, peak_bytes


def test_flops_and_memory_are_those_of_a_network_worked_by_hand():
    layers = [torch.nn.Conv2d(wide, 8, 3, padding=1, bias=False) for wide in (2, 8, 8)]
    network = torch.nn.Sequential(*layers)

    @torch.inference_mode()
    def work():
        network(torch.zeros(1, 2, 10, 10))

    weights = 9 * 8 * (2 + 8 + 8)
    assert count_flops(work) == 2 * weights * 100
    # The input stays, and each layer holds its own input and output.
    assert peak_bytes(network.parameters(), work) == 4 * (weights + 100 * (2 + 8 + 8))
