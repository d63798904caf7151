// One block of a cluster fetches a tile for both, and each adds it to the destination.
__device__ void add_tile(const AddTile& p) {
    const int origin[] = {0, 0, static_cast<int>(blockIdx.y)};
    Smem::Full::init();
    tw::mbarrier_arrive_expecting(Smem::Full::at(), Tile::bytes);
    tw::publish_mbarriers(true);
    if (tw::cluster_rank() == 0)
        tw::multicast_tile<Tile>(Smem::Tile::at(), p.src, origin, Smem::Full::at(), 0b11);
    tw::mbarrier_wait(Smem::Full::at(), 0);
    tw::reduce_tile<Tile, tw::Reduction::kAdd>(p.dst, origin, Smem::Tile::at());
    tw::commit_stores();
    tw::wait_stores_read();
    tw::cluster_sync();
}
