function [gains, delays] = channelchart_paths(site, points, segment_starts, seeds)
% Paths between one array and some users, from QuaDRiGa, as plain arrays.
%
%   site            the array, the scenario's name and the seed of its maps: see generator.py
%   points          3 x N positions
%   segment_starts  empty for static users; for a track, the first point of each segment
%   seeds           one for the static users, or one for each segment
%   gains, delays   antennas x paths x N; the delays are absolute

  if isempty(segment_starts)
    builder = mapped_builder(site);
    builder.rx_positions = points;
    channels = run_builder(builder, site, seeds);
  else
    channels = along_track(site, points, segment_starts, seeds);
  end

  [gains, delays] = deal(cell(1, numel(channels)));
  for k = 1:numel(channels)
    gains{k} = single(permute(channels(1, k).coeff, [2 3 4 1]));
    delays{k} = permute(channels(1, k).delay, [2 3 4 1]);
  end
  gains = cat(3, gains{:});
  delays = cat(3, delays{:});
end


function channels = along_track(site, points, segment_starts, seeds)
  track = qd_track([]);
  track.name = 'user';
  track.initial_position = points(:, 1);
  track.positions = points - points(:, 1);
  track.segment_index = segment_starts;
  track.scenario = repmat({site.scenario}, 1, numel(seeds));
  segments = track.get_subtrack;
  % A seed for each segment lets two calls on overlapping stretches of a long track agree.
  for k = 1:numel(seeds)
    builder = mapped_builder(site);
    builder.rx_track = segments(1, k);
    channels(1, k) = run_builder(builder, site, seeds(k));
  end
  if numel(seeds) > 1
    channels = merge(channels, 0.5, 0);
  end
end


function channels = run_builder(builder, site, seed)
  reseed(seed);
  builder.gen_parameters;
  channels = builder.get_channels;
  if isfield(site, 'buildings')
    losses_db = building_losses(builder, site.buildings);
    for k = 1:numel(channels)
      channels(1, k).coeff = channels(1, k).coeff * 10 ^ (-losses_db(k) / 20);
    end
  end
end


function losses_db = building_losses(builder, buildings)
% One for each static user, or for a segment. Only a layout knows this loss; a builder alone leaves it out.
  layout = qd_layout(builder.simpar);
  layout.tx_position = builder.tx_position(:, 1);
  layout.no_rx = columns(builder.rx_positions);
  layout.rx_position = builder.rx_positions;
  reseed(buildings.seed);  % So that every call draws the same buildings.
  losses_db = cell2mat(layout.gen_o2i_loss(buildings.model, buildings.low_loss_share, [], buildings.depth_m));
end


function builder = mapped_builder(site)
% QuaDRiGa centres its maps on the users that it is given. So every worker makes them once, from the same seed and
% the same reference points, and lends them to each new builder.
  persistent originals
  if numel(originals) < site.number || isempty(originals{site.number})
    originals{site.number} = original_builder(site);
  end
  original = originals{site.number};
  builder = qd_builder([]);
  builder.scenpar_nocheck = original.scenpar;
  for name = {'name', 'simpar', 'plpar', 'subpath_coupling', 'sos', 'path_sos', 'xpr_sos', 'pin_sos', ...
              'clst_dl_sos', 'gr_sos', 'absTOA_sos'}
    builder.(name{1}) = original.(name{1});
  end
  builder.tx_array = original.tx_array(1, 1);
  builder.rx_array = original.rx_array(1, 1);
  builder.tx_position = site.position(:);
  builder.tx_track = qd_track([]);
  builder.tx_track.initial_position = site.position(:);
  builder.tx_track.orientation = site.orientation(:);
end


function builder = original_builder(site)
  builder = qd_builder(site.scenario);
  builder.name = 'site_array';
  builder.simpar = qd_simulation_parameters;
  builder.simpar.center_frequency = site.carrier_hz;
  builder.simpar.use_absolute_delays = true;
  builder.simpar.show_progress_bars = false;
  has_clusters = builder.scenpar.NumClusters > 1 + builder.scenpar.GR_enabled;
  if has_clusters && ~isempty(site.consistency_m)
    builder.scenpar.SC_lambda = site.consistency_m;
  end

  array = qd_arrayant(site.element);
  array.no_elements = columns(site.offsets);
  array.element_position = site.offsets;
  builder.tx_array = array;
  builder.rx_array = qd_arrayant('omni');
  builder.tx_position = site.position(:);
  builder.rx_positions = site.reference_points;
  reseed(site.seed);
  builder.init_sos;
end


function reseed(seed)
  rand('state', seed);
  randn('state', seed);
end
