"""Time to train one chart, against a textbook torch loop that has to reach the same loss.

    python benchmarks/textbook_loop.py

Both train the same network from the same weights on the same terms, on one thread. The textbook loop uses Adam at its
default rate and a DataLoader with batches of 32. Its loss on the whole set is taken after each epoch, off the clock.
"""

import time
from itertools import pairwise

import numpy as np
import torch
from timing import print_header, print_row
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import channelchart as cc
from channelchart.charting.autoencoder import build_autoencoder, chart_frame, schedule_of, standardised
from channelchart.charting.training import train
from channelchart.features.angular import AngularFeatures
from channelchart.methods.autoencoders import PaperSettings, anchor_constraints, speed_constraints
from channelchart.methods.levels import sample_levels
from channelchart.methods.site import Site

BATCH = 32
MAX_EPOCHS = 600


class Problem:
    """FAD&MAD on a scenario, in the normalised units that both loops train in."""

    def __init__(self, scenario, seed):
        self.settings = s = PaperSettings()
        raw = cc.simulate(scenario, seed).measurements
        data = Site.of(raw, sample_levels(raw.csi)).normalised(raw)
        self.inputs = standardised(AngularFeatures.fitted(data.csi, s.sigma, s.bands, s.smoothing)(data.csi))[0]
        constraints = [anchor_constraints(data, s), speed_constraints(data, s)]
        self.constraints = anchors, speed = [c.normalised(*chart_frame(constraints, 2)) for c in constraints]
        self.x, self.pairs = torch.tensor(self.inputs), torch.tensor(speed.rows)
        self.anchor_x, self.anchor_y = self.x[anchors.rows[:, 0]], torch.tensor(anchors.points).float()
        self.bounds = torch.tensor(speed.distances).float()

    def untrained(self):
        return build_autoencoder(self.inputs, self.constraints, self.settings, np.random.default_rng(0))

    def loss(self, encoder, decoder, x, anchors=slice(None), pairs=slice(None), noise=0.0):
        def noisy(features):
            return features + noise * torch.randn_like(features)

        s, (first, second) = self.settings, self.pairs[pairs].T
        misfit = (encoder(noisy(self.anchor_x[anchors])) - self.anchor_y[anchors]).square().sum(1).mean()
        steps = (encoder(self.x[first]) - encoder(self.x[second])).norm(dim=1)
        speeding = (steps - self.bounds[pairs]).relu().square().mean()
        reconstruction = nn.functional.mse_loss(decoder(encoder(noisy(x))), x)
        return s.reconstruction_weight * reconstruction + s.anchor_weight * misfit + s.speed_weight * speeding

    @torch.no_grad()
    def whole_loss(self, encoder, decoder):
        """The training objective on every sample and constraint, with one fixed draw of the input noise."""
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return float(self.loss(encoder, decoder, self.x, noise=self.settings.input_noise))


def ours(problem):
    """CPU seconds, and the loss reached."""
    start = time.process_time()
    chart, terms = problem.untrained()
    train(chart, terms, schedule_of(problem.settings), np.random.default_rng(0))
    return time.process_time() - start, problem.whole_loss(chart.encoder, terms[0].decoder)


def textbook(problem, target):
    """CPU seconds and epochs until the loss is at most `target`, and whether it got there."""
    torch.manual_seed(0)
    chart, terms = problem.untrained()
    encoder, decoder = sequential(chart.encoder), sequential(terms[0].decoder)
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])
    loader, seconds = DataLoader(TensorDataset(problem.x), batch_size=BATCH, shuffle=True), 0.0
    for epoch in range(1, MAX_EPOCHS + 1):
        start = time.process_time()
        for (x,) in loader:
            anchors, pairs = torch.randint(len(problem.anchor_x), (BATCH,)), torch.randint(len(problem.pairs), (BATCH,))
            optimiser.zero_grad()
            problem.loss(encoder, decoder, x, anchors, pairs, problem.settings.input_noise).backward()
            optimiser.step()
        seconds += time.process_time() - start
        if problem.whole_loss(encoder, decoder) <= target:
            return seconds, epoch, True
    return seconds, MAX_EPOCHS, False


def sequential(dense):
    layers = []
    widths = [len(dense.weights[0]), *map(len, dense.biases)]
    for shape, weight in zip(pairwise(widths), dense.weights, strict=True):
        layers += [linear := nn.Linear(*shape), nn.Tanh()]
        linear.weight.data, linear.bias.data = weight.detach().T.contiguous(), torch.zeros(shape[1])
    return nn.Sequential(*layers[:-1])


def main():
    torch.set_num_threads(1)
    print_header("Scenario", "Loss", "Ours, s", "Textbook, s", "Its epochs", "Speed-up", "`auto` fit / textbook")
    for scenario in ("vanilla-los", "berlin-los", "berlin-nlos"):
        problem = Problem(scenario, seed=0)
        our_s, loss = ours(problem)
        their_s, epochs, reached = textbook(problem, loss)
        data, start = cc.simulate(scenario), time.process_time()
        cc.fit(data, "auto")
        auto_s, bound = time.process_time() - start, "" if reached else "over "
        print_row(
            scenario, f"{loss:.3f}", f"{our_s:.1f}", f"{bound}{their_s:.1f}", epochs, f"{bound}{their_s / our_s:.1f}x",
            f"{auto_s / their_s:.2f}",
        )  # fmt: skip


if __name__ == "__main__":
    main()
